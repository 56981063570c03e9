#include "replicat/apply/notebook.h"

#include <fmt/core.h>

#include <iomanip>
#include <sstream>

#include "common/base/text.h"

namespace redogate::replicat {

Notebook::Notebook(Target& target) : target_{target} {
  const CheckpointKey& key = target.key();
  owner_ = key.group + ' ' + key.trail_id.substr(0, key.trail_id.find(' '));
}

const Inspector::OwnTables& Notebook::tables() {
  if (!tables_) tables_ = target_.inspector().own_tables();
  return *tables_;
}

Rows Notebook::ask(const std::string& statement) {
  try {
    return target_.inspector().ask(statement);
  } catch (const Refusal& refusal) {
    throw Error{Code::kTargetCheckpoint,
                fmt::format("cannot use Redogate's notes in {}: {}", target_.description(), refusal.what()),
                fmt::format("Grant the replicat's role SELECT, INSERT, UPDATE and DELETE on {}.", tables().notes)};
  }
}

Notes Notebook::read(const Inspector::OwnTables& in, const std::string& scope) {
  Notes notes;
  for (const auto& row :
       ask(fmt::format("SELECT name, value FROM {} WHERE scope = {}", in.notes, literal(scope))).values)
    notes[row[0].value_or("")] = row[1].value_or("");
  return notes;
}

std::optional<std::string> Notebook::find(const std::string& scope, const std::string& name) {
  const Rows found = ask(fmt::format("SELECT value FROM {} WHERE scope = {} AND name = {}", tables().notes,
                                     literal(scope), literal(name)));
  return found.values.empty() ? std::nullopt : found.values[0][0];
}

void Notebook::write(const std::string& scope, const std::string& name, const std::string& value) {
  const std::string values = fmt::format("{}, {}, {}", literal(scope), literal(name), literal(value));
  ask(target_.notes().insertion(tables().notes, values, IfNoteExists::kReplace));
}

void Notebook::erase(const std::string& scope, const std::string& name) { ask(erasure(tables(), scope, name)); }

std::string Notebook::erasure(const Inspector::OwnTables& in, const std::string& scope, const std::string& name) {
  return fmt::format("DELETE FROM {} WHERE scope = {} AND name = {}", in.notes, literal(scope), literal(name));
}

std::set<std::string> Notebook::checkpoint_owners(const Inspector::OwnTables& in) {
  std::set<std::string> owners;
  for (const auto& row : ask("SELECT group_name, trail_id FROM " + in.checkpoints).values)
    owners.insert(row[0].value_or("") + ' ' + row[1].value_or(""));
  return owners;
}

std::string as_note(const std::vector<std::string>& words) {
  std::ostringstream out;
  for (const std::string& word : words) out << std::quoted(word) << ' ';
  return std::string{trim(out.str())};
}

std::vector<std::string> words_of_note(const std::string& note) {
  std::istringstream in{note};
  std::vector<std::string> words;
  for (std::string word; in >> std::quoted(word);) words.push_back(word);
  return words;
}

}  // namespace redogate::replicat
