#include "replicat/targets/postgres/workbench.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include "common/base/random_id.h"
#include "common/base/text.h"
#include "common/postgres/tables.h"

namespace redogate::replicat {
namespace {

class PostgresWorkbench final : public Workbench {
 public:
  PostgresWorkbench(postgres::Connection& connection, CheckpointRow& checkpoint)
      : connection_{connection},
        checkpoint_{checkpoint},
        notes_{postgres::quoted_name(notes_table(checkpoint.key().table))} {}

  Notes read_notes(const std::string& scope) override {
    const postgres::Result found =
        connection_.query("SELECT name, value FROM " + notes_ + " WHERE scope = $1", {scope});
    Notes notes;
    for (int row = 0; row < found.rows(); ++row) notes[found.text(row, 0)] = found.text(row, 1);
    return notes;
  }

  void write_notes(const std::string& scope, const Notes& notes) override {
    std::vector<std::string> rows;
    for (const auto& [name, value] : notes)
      rows.push_back(fmt::format("({}, {}, {})", enclose(scope, '\''), enclose(name, '\''), enclose(value, '\'')));
    if (rows.empty()) return;
    connection_.execute(
        fmt::format("BEGIN; SET LOCAL synchronous_commit = local; INSERT INTO {} VALUES {} ON CONFLICT (scope, name) "
                    "DO UPDATE SET value = excluded.value; COMMIT",
                    notes_, join(rows, ", ")));
  }

  bool speaks_postgres() const override { return true; }
  void execute(const std::string& statements) override { run(statements); }

  const CheckpointKey& key() const override { return checkpoint_.key(); }

  Rows fetch(const std::string& statement) override {
    const postgres::Result found = run(statement);
    Rows rows;
    for (int column = 0; column < found.columns(); ++column) rows.names.emplace_back(PQfname(found.native(), column));
    for (int row = 0; row < found.rows(); ++row) {
      auto& values = rows.values.emplace_back();
      for (int column = 0; column < found.columns(); ++column)
        values.push_back(found.is_null(row, column) ? std::nullopt : std::optional{found.text(row, column)});
    }
    return rows;
  }

  void create_table(const TableDefinition& table, const TableName& name) override {
    std::vector<std::string> parts;
    std::vector<std::string> key;
    for (const ColumnDefinition& column : table.columns) {
      parts.push_back(enclose(column.name, '"') + ' ' + declared_type(column));
      if (column.key) key.push_back(enclose(column.name, '"'));
    }
    if (!key.empty()) parts.push_back(fmt::format("PRIMARY KEY ({})", join(key, ", ")));
    if (look_for_table(connection_, {name.schema, ""}) == Target::Presence::kMissing)
      run("CREATE SCHEMA " + enclose(name.schema, '"'));
    run(fmt::format("CREATE TABLE {} ({})", postgres::quoted_name(name), join(parts, ", ")));
  }

  std::unique_ptr<TargetTable> bind_temporary(const TableDefinition& source, const std::string& name) override {
    const std::string schema =
        run("SELECT nspname FROM pg_catalog.pg_namespace WHERE oid = pg_catalog.pg_my_temp_schema()").text(0, 0);
    return describe_table(connection_, source, {schema, name}, {});
  }

  Csn begin_snapshot(bool writes) override {
    run("BEGIN ISOLATION LEVEL REPEATABLE READ; SET LOCAL search_path = pg_catalog, public; SET LOCAL enable_seqscan = "
        "on; "
        "SET LOCAL enable_hashjoin = on; SET LOCAL enable_mergejoin = on; SET LOCAL work_mem = '64MB'; SET LOCAL "
        "synchronous_commit = local");
    // An extract of this database knows a replicat's work by a write to one of its tables.
    if (writes)
      run(fmt::format("INSERT INTO {0} VALUES ('{1}', '', ''); DELETE FROM {0} WHERE scope = '{1}'", notes_,
                      random_id()));
    return checkpoint_.as_seen();
  }

 private:
  postgres::Result run(const std::string& statements) {
    try {
      return connection_.execute(statements);
    } catch (const postgres::SqlError& error) {
      throw Refusal{std::string{error.cause()}, false, error.sqlstate()};
    }
  }

  postgres::Connection& connection_;
  CheckpointRow& checkpoint_;
  std::string notes_;
};

}  // namespace

std::unique_ptr<Workbench> make_workbench(postgres::Connection& connection, CheckpointRow& checkpoint) {
  return std::make_unique<PostgresWorkbench>(connection, checkpoint);
}

}  // namespace redogate::replicat
