// Until a transaction commits, the server keeps every version of a row that it writes, and passes over them all to find
// the row again. So where updates are not folded, a group has to end before one row has many.
//
// Rows are counted by a hash, in few slots. Two rows in one slot only end a group a little early.
#pragma once

#include "replicat/apply/change_view.h"

namespace redogate::replicat {

class RowVersions {
 public:
  void note_update(const TargetTable& table, const Change& update) {
    const bool always_folds = table.reorder_policy == ReorderPolicy::kFold && table.in_other_unique.empty() &&
                              table.tested.empty() && update.old_image.empty();
    if (!always_folds) count(table, update);
  }
  bool are_many() const { return are_many_; }
  void begin_group() {
    ++group_;
    are_many_ = false;
  }

 private:
  struct Slot {
    std::uint32_t group = 0;
    std::uint16_t versions = 0;
    std::uint16_t unique_values = 0;  // Their hash. An update that leaves them alone may be folded.
  };

  void count(const TargetTable& table, const Change& update);
  Slot& slot_of(const TargetTable& table, const std::vector<Value>& row);

  std::vector<Slot> slots_;
  std::uint32_t group_ = 1;
  bool are_many_ = false;
  ChangeView view_;
};

}  // namespace redogate::replicat
