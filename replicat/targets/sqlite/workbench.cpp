#include "replicat/targets/sqlite/workbench.h"

#include "replicat/targets/sqlite/inspector.h"
#include "replicat/targets/sqlite/table.h"

namespace redogate::replicat::sqlite {
namespace {

class SqliteWorkbench final : public Workbench {
 public:
  SqliteWorkbench(const Database& database, Target& target, const CheckpointKey& key)
      : database_{database}, target_{target}, key_{key} {}

  Notes read_notes(const std::string& scope) override {
    Notes notes;
    if (!target_.has_table({"", "redogate_loads"})) return notes;
    Statement found = database_.prepare("SELECT name, value FROM redogate_loads WHERE scope = ?");
    for (found.bind(scope); found.next_row();) notes[found.text(0)] = found.text(1);
    return notes;
  }

  void write_notes(const std::string& scope, const Notes& notes) override {
    database_.execute(std::string{"PRAGMA synchronous = FULL; BEGIN IMMEDIATE; "} + kCreateNotesTable);
    Statement write = database_.prepare("INSERT OR REPLACE INTO redogate_loads VALUES (?, ?, ?)");
    for (const auto& [name, value] : notes) write.bind(scope).bind(name).bind(value).run();
    database_.execute("COMMIT; PRAGMA synchronous = NORMAL");
  }

  bool speaks_postgres() const override { return false; }
  void execute(const std::string& statements) override { database_.execute(statements); }

  const CheckpointKey& key() const override { return key_; }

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

  void create_table(const TableDefinition& table, const TableName& name) override { target_.bind(table, name); }

  std::unique_ptr<TargetTable> bind_temporary(const TableDefinition& source, const std::string& name) override {
    return std::make_unique<Table>(database_, source, TableName{"", name}, true);
  }

  // A reader cannot turn into a writer once another has committed.
  Csn begin_snapshot(bool writes) override {
    database_.execute(writes ? "BEGIN IMMEDIATE" : "BEGIN");
    return target_.read_checkpoint().value_or(Csn{});
  }

 private:
  const Database& database_;
  Target& target_;
  const CheckpointKey& key_;
};

}  // namespace

std::unique_ptr<Workbench> make_workbench(const Database& database, Target& target, const CheckpointKey& key) {
  return std::make_unique<SqliteWorkbench>(database, target, key);
}

}  // namespace redogate::replicat::sqlite
