// Tells whether anything has written to the source since a moment, by only reading from it.
//
// A transaction that had written by the time of a check is then open, has rolled back, or has committed. The server
// lists the first kind. The last is in the trail once capture has passed a position that was taken after that list.
// Sequences and unlogged tables can change with no trace in the log, so they are compared with what they were.
#pragma once

#include "admin/migration/pairing.h"

namespace redogate::admin {

class WriterWatch {
 public:
  // It takes the source's snapshot. Sequences and unlogged tables that are `excluded` may change.
  WriterWatch(const Pairing& pair, extract::SourceSnapshot& source, std::vector<TablePattern> excluded,
              bool with_sequences);

  // What shows that the writers have not stopped. If nothing does, the target has all up to position().
  std::vector<Error> check(Instant deadline);

  Lsn position() const { return position_; }
  const std::vector<SequenceValue>& sequences() const { return sequences_; }  // Exactly, as of the first check.
  bool has_unlogged_tables() const { return !unlogged_.empty(); }

 private:
  void note_what_is_not_logged();
  std::vector<SequenceValue> read_sequences();
  std::vector<std::string> captured_since_start() const;
  std::vector<std::string> moved_sequences();
  std::vector<std::string> changed_unlogged_tables();

  const Pairing& pair_;
  extract::SourceSnapshot& source_;
  const std::vector<TablePattern> excluded_;
  const bool with_sequences_;
  const Csn in_trail_at_start_;
  const Lsn start_;
  Lsn position_;
  std::vector<SequenceValue> sequences_;
  std::vector<std::pair<const extract::SourceTable*, std::string>> unlogged_;  // With their marks.
};

bool is_excluded(const std::vector<TablePattern>& excluded, const SequenceValue& sequence);

}  // namespace redogate::admin
