// A change split into values, with what both speeds of apply ask about it.
#pragma once

#include <algorithm>
#include "common/change/row_image.h"
#include "replicat/targets/interface/target.h"

namespace redogate::replicat {

// Reused from change to change, so that it allocates nothing.
class ChangeView {
 public:
  void split(const TargetTable& table, const Change& change);

  const std::vector<Value>& new_values() const { return new_; }
  const std::vector<Value>& locating_values() const { return has_old_ ? old_ : new_; }
  Row row() const { return row_; }

  bool can_locate() const { return can_locate_; }  // False if the log does not say which row it changed.
  bool changes_key() const { return changes_key_; }
  bool lacks_large_values() const {
    return lacks_values_ && std::ranges::count(new_, ValueState::kUnchanged, &Value::state) != 0;
  }
  bool lacks_values() const { return lacks_values_; }  // Also those that the extract trimmed.

 private:
  std::vector<Value> old_;
  std::vector<Value> new_;
  Row row_;
  bool has_old_ = false;
  bool can_locate_ = false;
  bool changes_key_ = false;
  bool lacks_values_ = false;
};

// Of an old value, where there is no key.
inline bool is_enough_to_find_row(const Value& value, const ColumnDefinition& column) {
  return value.state != ValueState::kNotCaptured || column.transient;
}
bool lacks_old_large_values(const Change& update);

// The written columns whose values are known. An update that keeps its key leaves that out.
Columns columns_to_write(const TargetTable& table, const std::vector<Value>& values, bool with_key);

// The parts of a numeric's wire form that make its value: 1.0 and 1.00 differ only in the scale between them.
inline std::pair<Bytes, Bytes> without_scale(Bytes number) {
  constexpr std::size_t kScaleOffset = 6;
  return {number.substr(0, kScaleOffset), number.substr(std::min(number.size(), kScaleOffset + 2))};
}

std::uint64_t hash_of(const TargetTable& table, const Columns& columns, const std::vector<Value>& row,
                      std::uint64_t seed);

// An update's new image, in which the large values that equal its old ones are unchanged. Writing one again would
// make the target store it again.
Bytes without_unchanged_large_values(const Change& update, ByteBuffer& buffer);

}  // namespace redogate::replicat
