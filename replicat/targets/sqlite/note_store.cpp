#include "replicat/targets/sqlite/note_store.h"

#include <fmt/core.h>

#include "replicat/targets/sqlite/ddl.h"
#include "replicat/targets/sqlite/inspector.h"

namespace redogate::replicat::sqlite {
namespace {

class SqliteNoteStore final : public NoteStore {
 public:
  explicit SqliteNoteStore(const Database& database) : database_{database} {}

  Notes read(const std::string& scope) override {
    Notes notes;
    if (!has_table(database_, "redogate_loads")) return notes;
    Statement found = database_.prepare("SELECT name, value FROM redogate_loads WHERE scope = ?");
    for (found.bind(scope); found.next_row();) notes[found.text(0)] = found.text(1);
    return notes;
  }

  void write(const std::string& scope, const Notes& notes) override {
    database_.execute(std::string{"PRAGMA synchronous = FULL; BEGIN IMMEDIATE; "} + kCreateNotesTable);
    Statement write = database_.prepare("INSERT OR REPLACE INTO redogate_loads VALUES (?, ?, ?)");
    for (const auto& [name, value] : notes) write.bind(scope).bind(name).bind(value).run();
    database_.execute("COMMIT; PRAGMA synchronous = NORMAL");
  }

  std::string insertion(const std::string& table, const std::string& values, IfNoteExists if_exists) const override {
    return fmt::format(
        "INSERT INTO {} VALUES ({}) ON CONFLICT {}", table, values,
        if_exists == IfNoteExists::kKeep ? "DO NOTHING" : "(scope, name) DO UPDATE SET value = excluded.value");
  }

 private:
  const Database& database_;
};

}  // namespace

std::unique_ptr<NoteStore> make_note_store(const Database& database) {
  return std::make_unique<SqliteNoteStore>(database);
}

}  // namespace redogate::replicat::sqlite
