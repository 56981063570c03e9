// The target's record of the large values that a row still has because a change to it was discarded or parked. No
// later change may take such a value for the one that the log lacks.
//
// A note names the table and a digest of the value. So it follows the row through a change of its key, and
// stops counting once a retry, a repair or a later change has put another value there.
#pragma once

#include "replicat/apply/notebook.h"
#include "replicat/apply/router.h"

namespace redogate::replicat {

class OutdatedValues {
 public:
  explicit OutdatedValues(Target& target) : target_{target}, notebook_{target} {}

  // For a change, of the source's table or of the route's, that the route's table does not get. The target must have a
  // transaction open, with all earlier changes.
  void note_missed(Route& route, const Change& change);
  bool is_outdated(const TargetTable& table, std::size_t column, Bytes value);  // Warns if it is.

 private:
  Target& target_;
  Notebook notebook_;
};

}  // namespace redogate::replicat
