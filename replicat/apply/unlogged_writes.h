// The target's record of the tables that a MAP with no MVLOG writes. While a table is on it, the table's log is not
// the whole story, so its views are stale and each refresh of them is complete.
//
// A table is noted before such a MAP writes its first row, whether or not it has a log yet. A note goes only when its
// writer has stopped, and after the log has got a row that asks for one more complete refresh.
#pragma once

#include <set>

#include "replicat/apply/notebook.h"

namespace redogate::replicat {

class UnloggedWrites {
 public:
  UnloggedWrites(Target& target, Notebook& notebook) : target_{target}, notebook_{notebook} {}

  void note(const TableName& table);
  // For a table whose log this replicat keeps: takes off its own earlier runs, and replicats that are gone.
  void forget_past_writers(const TableName& base);
  void forget_past_writers();  // Of all those tables.
  void end();                  // This writer is done for good.

 private:
  Target& target_;
  Notebook& notebook_;
  std::set<TableName> noted_;
  std::set<TableName> swept_;
};

}  // namespace redogate::replicat
