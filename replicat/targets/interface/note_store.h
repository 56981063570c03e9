// The table of notes beside the checkpoint: what first copies hold, and what the replicat's guards have to remember.
#pragma once

#include <map>
#include <string>

namespace redogate::replicat {

using Notes = std::map<std::string, std::string>;

// What an insert does if there is a note of that scope and name.
enum class IfNoteExists { kReplace, kKeep };

class NoteStore {
 public:
  virtual ~NoteStore() = default;

  // Outside a transaction. Writing is durable, and leaves the notes of other names alone.
  virtual Notes read(const std::string& scope) = 0;
  virtual void write(const std::string& scope, const Notes& notes) = 0;

  // The statement that puts a note into `table`, for use within a transaction. `values` are its three SQL constants.
  virtual std::string insertion(const std::string& table, const std::string& values, IfNoteExists if_exists) const = 0;
};

}  // namespace redogate::replicat
