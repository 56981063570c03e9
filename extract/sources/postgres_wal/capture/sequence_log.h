// The latest logged value of each sequence, until a commit takes it into the trail.
//
// A number is used up whether or not its transaction commits, so values belong to no transaction's queue. Only a
// sequence's new file has to wait for the transaction that made it.
#pragma once

#include <map>

#include "common/base/byte_reader.h"
#include "extract/sources/postgres_wal/dictionary/dictionary.h"

namespace redogate::extract {

struct LoggedSequence {
  std::int64_t value = 0;
  bool is_called = false;
  bool restarts = false;
  bool was_asked = false;  // Of the server, at ADD EXTRACT. The log that follows may be older.
};

class SequenceLog {
 public:
  using Values = std::map<FileId, LoggedSequence>;

  void note(FileId file, LoggedSequence logged, const Dictionary& dictionary);
  void seed(FileId file, std::int64_t value) { ready_[file] = {value, true, false, true}; }
  void file_dropped(FileId file);
  void adopt_new_files(const Dictionary& dictionary);  // After a commit that changed it.
  void forget_new_files() { waiting_.clear(); }

  bool has_ready() const { return !ready_.empty(); }
  Values take_ready();
  void repeat(FileId file);  // For a sequence that has a new owner or user, and so may be captured from now on.

  void save(ByteBuffer& out) const;
  static SequenceLog load(ByteReader& reader);  // Throws Malformed.

 private:
  Values ready_;
  Values waiting_;
  Values taken_;
};

}  // namespace redogate::extract
