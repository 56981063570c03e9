#include "replicat/apply/row_versions.h"

namespace redogate::replicat {
namespace {

constexpr std::size_t kVersionSlots = 16'384;
constexpr std::uint16_t kMostVersions = 256;

}  // namespace

void RowVersions::count(const TargetTable& table, const Change& update) {
  slots_.resize(kVersionSlots);
  view_.split(table, update);
  const auto is_known_now = [&](std::size_t column) { return view_.new_values()[column].known(); };
  const bool may_fold = table.reorder_policy == ReorderPolicy::kFold && !view_.changes_key() &&
                        (!view_.lacks_values() || std::ranges::all_of(table.tested, is_known_now));
  if (may_fold && table.in_other_unique.empty()) return;
  const auto unique_values = static_cast<std::uint16_t>(hash_of(table, table.in_other_unique, view_.new_values(), 0));
  const Slot before = slot_of(table, view_.locating_values());
  const bool is_known = before.group == group_;
  if (is_known && may_fold && before.unique_values == unique_values) return;
  const auto versions = static_cast<std::uint16_t>(is_known ? before.versions + 1 : 1);
  slot_of(table, view_.new_values()) = {group_, versions, unique_values};
  are_many_ |= versions >= kMostVersions;
}

RowVersions::Slot& RowVersions::slot_of(const TargetTable& table, const std::vector<Value>& row) {
  return slots_[hash_of(table, table.key.empty() ? table.written : table.key, row, table.storage) % kVersionSlots];
}

}  // namespace redogate::replicat
