#include "replicat/targets/sqlite/sql_session.h"

#include "replicat/targets/sqlite/dialect.h"
#include "replicat/targets/sqlite/table.h"

namespace redogate::replicat::sqlite {
namespace {

class SqliteSession final : public SqlSession {
 public:
  SqliteSession(const Database& database, Target& target) : database_{database}, target_{target} {}

  const SqlDialect& dialect() const override { return sqlite::dialect(); }
  void execute(const std::string& statements) override { database_.execute(statements); }

  Rows fetch(const std::string& statement) override {
    Statement found = database_.prepare(statement);
    Rows rows;
    for (int column = 0; column < found.columns(); ++column) rows.names.push_back(found.name(column));
    while (found.next_row()) {
      auto& values = rows.values.emplace_back();
      for (int column = 0; column < found.columns(); ++column) values.push_back(found.shown(column));
    }
    return rows;
  }

  void create_table(const TableDefinition& table, const TableName& name) override {
    const Table created{database_, table, name, Table::Mode::kCreateIfMissing};
  }

  std::string create_scratch(const std::string& name, const TargetTable& like, const std::vector<std::string>& columns,
                             const std::string& last) override {
    std::string list;
    for (const std::string& column : columns) list += column + ", ";
    execute("CREATE TEMP TABLE " + name + " AS SELECT " + list + "CAST('' AS text) AS " + last + " FROM " +
            like.sql_name + " LIMIT 0");
    return name;
  }

  std::unique_ptr<TargetTable> bind_scratch(const TableDefinition& source, const std::string& name) override {
    return std::make_unique<Table>(database_, source, TableName{"", name}, Table::Mode::kTemporary);
  }

  // A reader cannot turn into a writer once another has committed.
  Csn begin_snapshot(bool writes) override {
    database_.execute(writes ? "BEGIN IMMEDIATE" : "BEGIN");
    return target_.read_checkpoint().value_or(Csn{});
  }

 private:
  const Database& database_;
  Target& target_;
};

}  // namespace

std::unique_ptr<SqlSession> make_sql_session(const Database& database, Target& target) {
  return std::make_unique<SqliteSession>(database, target);
}

}  // namespace redogate::replicat::sqlite
