#include "replicat/targets/postgres/note_store.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "common/postgres/tables.h"

namespace redogate::replicat {
namespace {

class PostgresNoteStore final : public NoteStore {
 public:
  PostgresNoteStore(postgres::Connection& connection, const TableName& checkpoints)
      : connection_{connection}, notes_{postgres::quoted_name(notes_table(checkpoints))} {}

  Notes read(const std::string& scope) override {
    const postgres::Result found =
        connection_.query("SELECT name, value FROM " + notes_ + " WHERE scope = $1", {scope});
    Notes notes;
    for (int row = 0; row < found.rows(); ++row) notes[found.text(row, 0)] = found.text(row, 1);
    return notes;
  }

  void write(const std::string& scope, const Notes& notes) override {
    std::vector<std::string> rows;
    for (const auto& [name, value] : notes)
      rows.push_back(fmt::format("({}, {}, {})", enclose(scope, '\''), enclose(name, '\''), enclose(value, '\'')));
    if (rows.empty()) return;
    connection_.execute(
        fmt::format("BEGIN; SET LOCAL synchronous_commit = local; INSERT INTO {} VALUES {} ON CONFLICT (scope, name) "
                    "DO UPDATE SET value = excluded.value; COMMIT",
                    notes_, join(rows, ", ")));
  }

  std::string insertion(const std::string& table, const std::string& values, IfNoteExists if_exists) const override {
    return fmt::format(
        "INSERT INTO {} VALUES ({}) ON CONFLICT {}", table, values,
        if_exists == IfNoteExists::kKeep ? "DO NOTHING" : "(scope, name) DO UPDATE SET value = excluded.value");
  }

 private:
  postgres::Connection& connection_;
  std::string notes_;
};

}  // namespace

std::unique_ptr<NoteStore> make_note_store(postgres::Connection& connection, const TableName& checkpoints) {
  return std::make_unique<PostgresNoteStore>(connection, checkpoints);
}

}  // namespace redogate::replicat
