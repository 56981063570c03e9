#include "replicat/apply/change_view.h"

#include <algorithm>

namespace redogate::replicat {

[[gnu::flatten]] void ChangeView::split(const TargetTable& table, const Change& change) {
  const std::size_t columns = table.source->columns.size();
  const bool is_delete = change.operation == Operation::kDelete;
  has_old_ = is_delete || !change.old_image.empty();
  row_ = {has_old_ ? change.old_image : change.new_image, change.new_image};
  if (has_old_) split_image(change.old_image, columns, old_);
  lacks_values_ = !split_image(change.new_image, is_delete ? 0 : columns, new_);

  const std::vector<Value>& locating = locating_values();
  const bool is_logged = table.source->old_row != OldRow::kNotLogged;
  can_locate_ = change.operation == Operation::kInsert ||
                (table.key.empty() ? is_logged && (has_old_ || columns == 0) &&
                                         std::ranges::equal(locating, table.source->columns, is_enough_to_find_row)
                                   : is_logged && std::ranges::all_of(table.key, [&](std::size_t column) {
                                       return locating[column].present();
                                     }));
  changes_key_ = has_old_ && !is_delete &&
                 std::ranges::any_of(table.key, [&](std::size_t column) { return old_[column] != new_[column]; });
}

bool lacks_old_large_values(const Change& update) {
  ImageReader values{update.old_image};
  return std::ranges::any_of(update.table->columns,
                             [&](const ColumnDefinition&) { return values.next().state == ValueState::kUnchanged; });
}

Columns columns_to_write(const TargetTable& table, const std::vector<Value>& values, bool with_key) {
  Columns columns;
  for (const std::uint16_t column : table.written) {
    if (values[column].known() && (with_key || !table.source->columns[column].key)) columns.push_back(column);
  }
  return columns;
}

std::uint64_t hash_of(const TargetTable& table, const Columns& columns, const std::vector<Value>& row,
                      std::uint64_t seed) {
  const auto add = [&](Bytes bytes) { seed = seed * 0x9E3779B97F4A7C15 + std::hash<Bytes>{}(bytes); };
  for (const std::size_t column : columns) {
    const bool is_number = table.source->columns[column].type == ValueType::kNumeric;
    const auto [first, rest] = is_number ? without_scale(row[column].bytes) : std::pair{row[column].bytes, Bytes{}};
    add(first);
    if (is_number) add(rest);
  }
  return seed;
}

Bytes without_unchanged_large_values(const Change& update, ByteBuffer& buffer) {
  constexpr std::size_t kLargeBytes = 2000;
  if (std::min(update.old_image.size(), update.new_image.size()) < kLargeBytes) return update.new_image;
  ImageReader old_values{update.old_image};
  ImageReader new_values{update.new_image};
  buffer.reset(kMiB);
  for (const ColumnDefinition& column : update.table->columns) {
    const Value value = new_values.next();
    const bool is_left_out = old_values.next() == value && value.bytes.size() >= kLargeBytes && !column.key;
    put_value(buffer, is_left_out ? Value{ValueState::kUnchanged} : value);
  }
  return buffer.view();
}

}  // namespace redogate::replicat
