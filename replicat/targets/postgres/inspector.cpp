#include "replicat/targets/postgres/inspector.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/change/value_text.h"
#include "common/daemon/long_statement.h"
#include "common/daemon/supervisor.h"
#include "common/postgres/server_facts.h"
#include "common/postgres/tables.h"
#include "replicat/targets/postgres/as_owner.h"
#include "replicat/targets/postgres/gate.h"
#include "replicat/targets/postgres/own_tables.h"
#include "replicat/targets/postgres/row_probes.h"
#include "replicat/targets/postgres/session.h"
#include "replicat/targets/postgres/table.h"
#include "replicat/targets/postgres/table_parts.h"

namespace redogate::replicat {
namespace {

using postgres::quoted_name;

// A checkpoint table is known by its columns.
constexpr const char* kCheckpointTablesQuery = R"(
  SELECT nspname, relname, pg_catalog.has_schema_privilege(n.oid, 'USAGE') AND pg_catalog.has_table_privilege(c.oid, 'SELECT')
  FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
  WHERE relkind = 'r' AND relnatts BETWEEN 7 AND 9
    AND EXISTS (SELECT FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attnum = 2 AND attname = 'trail_id')
    AND EXISTS (SELECT FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attnum = 5 AND attname = 'source_xid')
    AND pg_catalog.has_table_privilege(relowner, pg_catalog.to_regclass($1), 'INSERT'))";

constexpr const char* kFamilyQuery = R"(
  WITH RECURSIVE above (id, level) AS (
    SELECT $1::pg_catalog.oid, 0 UNION SELECT inhparent, level + 1 FROM pg_catalog.pg_inherits JOIN above ON inhrelid = id)
  SELECT nspname, relname, level > 0, level < 0 OR relkind = 'p'
  FROM (TABLE above UNION ALL SELECT relid, -1 FROM pg_catalog.pg_partition_tree($1::pg_catalog.oid)) member
       JOIN pg_catalog.pg_class c ON c.oid = id JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
  WHERE id <> $1::pg_catalog.oid ORDER BY level)";

constexpr const char* kRelationQuery = R"(
  SELECT c.oid, relpersistence = 'u',
         CASE WHEN relkind IN ('v', 'm') AND EXISTS (
           SELECT FROM pg_catalog.pg_rewrite r JOIN pg_catalog.pg_depend ON objid = r.oid
           WHERE ev_class = c.oid AND classid = r.tableoid AND refclassid = c.tableoid AND refobjid <> c.oid)
         THEN pg_catalog.pg_get_viewdef(c.oid) END,
         relkind IN ('r', 'p') AND pg_catalog.has_any_column_privilege(c.oid, 'SELECT') AND NOT pg_catalog.row_security_active(c.oid),
         EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhparent = c.oid),
         pg_catalog.has_table_privilege(c.oid, 'INSERT') AND pg_catalog.has_table_privilege(c.oid, 'UPDATE') AND
         pg_catalog.has_table_privilege(c.oid, 'DELETE') AND pg_catalog.has_table_privilege(c.oid, 'TRUNCATE')
  FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname = $2)";

constexpr const char* kAttachmentQuery = R"(
  SELECT FROM pg_catalog.pg_trigger WHERE $1 = 'TRIGGER' AND tgname = $2 AND tgrelid = pg_catalog.to_regclass($3) UNION ALL
  SELECT FROM pg_catalog.pg_policy WHERE $1 = 'POLICY' AND polname = $2 AND polrelid = pg_catalog.to_regclass($3) UNION ALL
  SELECT FROM pg_catalog.pg_rewrite WHERE $1 = 'RULE' AND rulename = $2 AND ev_class = pg_catalog.to_regclass($3))";

// A row if the column is of a user's type and the target has the enum.
constexpr const char* kLabelQuery = R"(
  SELECT EXISTS (SELECT FROM pg_catalog.pg_enum WHERE enumtypid = t.oid AND enumlabel = $4)
  FROM pg_catalog.pg_type t, pg_catalog.pg_attribute
  WHERE t.oid = pg_catalog.to_regtype($1) AND typtype = 'e' AND attrelid = pg_catalog.to_regclass($2) AND attname = $3
    AND atttypid >= 16384)";

// NULL stays NULL. A cast to text is not always the type's own output.
std::string as_text(const std::string& value) {
  return fmt::format("CASE WHEN pg_catalog.num_nulls({0}) = 0 THEN pg_catalog.format('%s', {0}) END", value);
}

// In the binary format these give the values as the trail has them. Through text, no cast rounds.
std::string select_list(const PostgresTable& table, const Columns& columns) {
  std::vector<std::string> values;
  for (const std::size_t place : columns) {
    const PostgresColumn& column = table.columns[place];
    const ColumnDefinition& source = table.source->columns[place];
    if (column.takes_wire_form) {
      values.push_back(column.quoted_name);
    } else if (source.type == ValueType::kOutputText || source.type == ValueType::kText) {
      values.push_back(as_text(column.quoted_name));
    } else {
      values.push_back(fmt::format("({})::pg_catalog.{}", as_text(column.quoted_name), enclose(source.type_name, '"')));
    }
  }
  return join(values, ", ");
}

void put_row(const postgres::Result& found, int row, const Columns& columns, ByteBuffer& image) {
  image.reset(kMiB);
  std::size_t next = 0;
  for (int index = 0; index < static_cast<int>(columns.size()); ++index) {
    for (; next < columns[static_cast<std::size_t>(index)]; ++next) put_state(image, ValueState::kNotCaptured);
    put_value(image, found.is_null(row, index) ? Value{ValueState::kNull} : Value::of(found.value(row, index)));
    ++next;
  }
}

class PostgresInspector final : public RowInspector {
 public:
  PostgresInspector(postgres::Connection& connection, TableName checkpoints, std::function<void()> open)
      : connection_{connection}, checkpoints_{std::move(checkpoints)}, open_{std::move(open)} {}

  Rows ask(const std::string& statement) override {
    const postgres::Result found = run([&] { return connection_.execute(statement); });
    Rows rows;
    for (int row = 0; row < found.rows(); ++row) {
      auto& values = rows.values.emplace_back();
      for (int column = 0; column < found.columns(); ++column) values.emplace_back(found.text(row, column));
    }
    return rows;
  }

  TableName normal(const TableName& name) const override { return name; }
  OwnTables own_tables() override { return {quoted_name(notes_table(checkpoints_)), quoted_name(checkpoints_)}; }

  std::vector<OwnTables> tables_of_others(const TableName& table) override {
    const postgres::Result found = often(kCheckpointTablesQuery, {quoted_name(table)});
    std::vector<OwnTables> all;
    for (int row = 0; row < found.rows(); ++row) {
      const TableName name{found.text(row, 0), found.text(row, 1)};
      if (name != checkpoints_ && relation(notes_table(name)))
        all.push_back({quoted_name(notes_table(name)), quoted_name(name), found.boolean(row, 2)});
    }
    return all;
  }

  std::optional<Server> server() override {
    const postgres::Result found = often(
        "SELECT pg_catalog.current_database(), pg_catalog.current_setting('wal_level') = 'logical', "
        "pg_catalog.has_function_privilege('pg_catalog.pg_control_system()', 'EXECUTE')");
    Server server{0, found.text(0, 0), postgres::server_start(connection_), found.boolean(0, 1)};
    if (found.boolean(0, 2))
      server.system_id = static_cast<std::uint64_t>(
          often("SELECT system_identifier FROM pg_catalog.pg_control_system()").integer(0, 0));
    return server;
  }

  bool may_have_committed(const Origin& origin) override {
    return often(
               "SELECT CASE WHEN $3::xid8 >= pg_catalog.pg_snapshot_xmax(pg_catalog.pg_current_snapshot()) THEN false "
               "ELSE coalesce(pg_catalog.pg_xact_status($3::xid8), 'committed') = 'committed' END AND "
               "pg_catalog.pg_current_wal_insert_lsn() >= $2::pg_lsn AND "
               "($3::xid8 = '0' OR pg_catalog.starts_with(pg_catalog.pg_walfile_name($2::pg_lsn + 1), $1))",
               {fmt::format("{:08X}", origin.csn.timeline), to_string(origin.csn.lsn), std::to_string(origin.xid)})
        .boolean(0, 0);
  }

  std::optional<Relation> relation(const TableName& name) override {
    const postgres::Result found = often(kRelationQuery, {name.schema, name.table});
    if (found.rows() == 0) return std::nullopt;
    Relation relation{.is_unlogged = found.boolean(0, 1),
                      .is_readable = found.boolean(0, 3),
                      .has_children = found.boolean(0, 4),
                      .definition = found.text(0, 2),
                      .is_writable = found.boolean(0, 5)};
    const postgres::Result family = often(kFamilyQuery, {found.text(0, 0)});
    for (int row = 0; row < family.rows(); ++row) {
      const TableName member{family.text(row, 0), family.text(row, 1)};
      if (family.boolean(row, 2)) relation.above.push_back(member);
      if (family.boolean(row, 3)) relation.same_rows.push_back(member);
    }
    return relation;
  }

  std::vector<std::string> bodies_of_functions(const TableName& name) override {
    const postgres::Result found = often(
        "SELECT prosrc FROM pg_catalog.pg_proc JOIN pg_catalog.pg_namespace n ON n.oid = pronamespace "
        "WHERE nspname = $1 AND proname = $2",
        {name.schema, name.table});
    std::vector<std::string> bodies;
    bodies.reserve(static_cast<std::size_t>(found.rows()));
    for (int row = 0; row < found.rows(); ++row) bodies.push_back(found.text(row, 0));
    return bodies;
  }

  bool has_object(std::string_view type, const TableName& name, const TableName& table) override {
    return often(kAttachmentQuery, {std::string{type}, name.table, quoted_name(table)}).rows() > 0;
  }

  // The server allows such a partition only if that is so.
  bool has_gap_for(const TableName& table, const std::string& bound) override {
    ask("SAVEPOINT redogate_gap");
    bool has_gap = true;
    try {
      const std::string trial =
          fmt::format("CREATE TABLE {} PARTITION OF {} {}", quoted_name(TableName{table.schema, "redogate_gap"}),
                      quoted_name(table), bound);
      run([&] {
        const TableAccess access = access_to(connection_, quoted_name(table));
        if (!access.has_code) return connection_.execute(trial);
        run_as_owner(connection_, access.owner, trial);
        return postgres::Result{};
      });
    } catch (const Refusal&) {
      has_gap = false;
    }
    ask("ROLLBACK TO redogate_gap; RELEASE redogate_gap");
    return has_gap;
  }

  std::vector<TablePart> parts_of(const TableName& table) override { return read_table_parts(*this, table); }
  bool is_empty(const TableName& table) override { return !has_row(table, "true", {}); }

  bool all_rows_have(const TableName& table, const ColumnDefinition& column,
                     const std::optional<std::string>& value) override {
    const std::string stored = as_text(enclose(column.name, '"'));
    if (!value) return !has_row(table, stored + " IS NOT NULL", {});
    return !has_row(table, stored + R"( COLLATE "C" IS DISTINCT FROM wanted$)", {value_text(column.type, *value)});
  }

  bool holds_label(const TableName& type, const TableName& table, const std::string& column, const std::string& label,
                   bool is_nested) override {
    const postgres::Result found = often(kLabelQuery, {quoted_name(type), quoted_name(table), column, label});
    if (found.rows() > 0) return found.boolean(0, 0);
    const std::string stored = as_text(enclose(column, '"')) + R"( COLLATE "C")";
    // Within an array or a composite, a label with quotes or backslashes has more of them.
    return has_row(
        table,
        is_nested
            ? fmt::format(
                  R"(pg_catalog.strpos(pg_catalog.translate({}, '\"', ''), pg_catalog.translate(wanted$, '\"', '')) > 0)",
                  stored)
            : stored + " = wanted$",
        {label});
  }

  std::optional<std::string> read_row(TargetTable& bound, Bytes locator, const Columns& columns) override {
    const auto& table = static_cast<const PostgresTable&>(bound);
    const postgres::Result found =
        run([&] { return select_by_key(connection_, table, locator, select_list(table, columns)); });
    if (found.rows() == 0) return std::nullopt;
    ByteBuffer image;
    put_row(found, 0, columns, image);
    return std::string{image.view()};
  }

  void scan(TargetTable& bound, const Columns& columns, const std::function<bool(Bytes)>& visit) override {
    const auto& table = static_cast<const PostgresTable&>(bound);
    // A table's code runs only while the cursor is planned, not as it is read.
    const std::string declaration = fmt::format("DECLARE redogate_rows BINARY NO SCROLL CURSOR FOR SELECT {} FROM {}",
                                                select_list(table, columns), table.sql_name);
    const Bracket around = table.access.bracket(TableAccess::Use::kRead);
    run([&] {
      table.access.prepare(connection_, TableAccess::Use::kRead);
      around.open(connection_);
      return connection_.execute(table.access.has_code ? counted_in_gate(table.access.owner, declaration)
                                                       : declaration);
    });
    ByteBuffer image;
    // The first rows tell how many fit in a few megabytes.
    for (std::size_t rows = 1; rows > 0; supervisor::feed_watchdog()) {
      const postgres::Result found =
          run([&] { return connection_.execute(fmt::format("FETCH {} redogate_rows", rows)); });
      std::size_t widest = 0;
      bool goes_on = found.rows() > 0;
      for (int row = 0; goes_on && row < found.rows(); ++row) {
        put_row(found, row, columns, image);
        widest = std::max(widest, image.size());
        goes_on = visit(image.view());
      }
      rows = goes_on ? std::min({2 * rows, 4 * kMiB / (widest + 1) + 1, std::size_t{2000}}) : 0;
    }
    ask("CLOSE redogate_rows; " + join(around.after, "; "));
  }

 private:
  template <typename Work>
  postgres::Result run(Work work) {
    open_();
    try {
      return work();
    } catch (const postgres::SqlError& error) {
      throw_if_passing(error);
      throw Refusal{std::string{error.cause()}, false, error.sqlstate()};
    }
  }

  postgres::Result often(const char* statement, const std::vector<std::string>& parameters = {}) {
    return run([&] { return connection_.query_often(statement, parameters); });
  }

  // The condition calls the parameter, if there is one, wanted$.
  bool has_row(const TableName& table, const std::string& condition, const std::vector<std::string>& parameters) {
    const supervisor::LongStatement patience;
    const postgres::Result found = run([&] {
      const TableAccess access = access_to(connection_, quoted_name(table));
      const std::string wanted = parameters.empty() ? "NULL" : access.parameter(TableAccess::Use::kRead, 1);
      return access.query(connection_, TableAccess::Use::kRead,
                          fmt::format("SELECT FROM {}, (SELECT {}::pg_catalog.text) given$ (wanted$) WHERE {} LIMIT 1",
                                      quoted_name(table), wanted, condition),
                          parameters);
    });
    return found.rows() > 0;
  }

  postgres::Connection& connection_;
  TableName checkpoints_;
  std::function<void()> open_;
};

}  // namespace

std::unique_ptr<RowInspector> make_inspector(postgres::Connection& connection, const TableName& checkpoints,
                                             std::function<void()> open) {
  return std::make_unique<PostgresInspector>(connection, checkpoints, std::move(open));
}

std::string origins_statement(std::string_view parameter) {
  return fmt::format("SELECT pg_catalog.pg_logical_emit_message(true, '{}', {}::pg_catalog.bytea)", kOriginsPrefix,
                     parameter);
}

}  // namespace redogate::replicat
