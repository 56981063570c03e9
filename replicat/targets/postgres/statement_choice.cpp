#include "replicat/targets/postgres/statement_choice.h"

#include <algorithm>

#include "replicat/targets/postgres/copy_in.h"
#include "replicat/targets/postgres/statements.h"

namespace redogate::replicat {
namespace {

constexpr std::size_t kFewestRowsInSet = 3;
constexpr std::size_t kFewestRowsInScan = 32;  // Matching a set costs about as much as that many scans for one row.
constexpr std::size_t kFewestRowsInCopy = 200;
constexpr std::size_t kFewestRowsInRange = 500;
constexpr std::uint64_t kMostKeysForEachRow = 5;  // Passing that many rows costs about as much as finding one.
constexpr std::size_t kMostSortedRowBytes = 300;  // On average. The server sorts a set, within work_mem.
constexpr std::size_t kMostColumnsInSet = 1600;   // A select list has room for few more.

bool can_be_set(const PostgresTable& table, const Step& step) {
  const bool inserts = step.action == Action::kInsert;
  const std::size_t locating = inserts             ? 0
                               : table.key.empty() ? table.columns.size() - step.unknown.size()
                                                   : table.key.size();
  if (step.one_by_one || step.columns.size() + locating > kMostColumnsInSet) return false;
  if (!inserts && !table.key_is_unique)
    return table.key.empty() && (table.is_searched_by_scan || !table.indexed.empty()) && locating > 0 &&
           step.rows.size() >= kFewestRowsInScan;
  return step.rows.size() >= kFewestRowsInSet &&
         (step.action != Action::kUpdate || !table.columns[table.leading_key_column].is_array());
}

// An integer's place among all of its size.
std::uint64_t rank_of_key(Bytes image, std::size_t column) {
  ImageReader reader{image};
  for (std::size_t passed = 0; passed < column; ++passed) reader.next();
  const Bytes key = reader.next().bytes;
  std::uint64_t rank = 0;
  for (const char& byte : key)
    rank = rank << 8 | (static_cast<std::uint8_t>(byte) ^ (&byte == key.data() ? 0x80U : 0U));
  return rank;
}

// One pass along the index then finds them all, and in the order that they are in.
bool is_dense_range(const PostgresTable& table, const Step& step) {
  using enum ValueType;
  if (step.rows.size() < kFewestRowsInRange || !table.key_is_unique || table.key.size() != 1 || table.partitioned ||
      table.access.is_gated(TableAccess::Use::kWrite))
    return false;
  const std::uint16_t key = table.key.front();
  const ValueType type = table.source->columns[key].type;
  if (!table.columns[key].takes_wire_form || (type != kInt2 && type != kInt4 && type != kInt8) ||
      std::ranges::binary_search(step.columns, key))
    return false;
  const std::uint64_t first = rank_of_key(step.rows.front().locator, key);
  if (rank_of_key(step.rows.back().locator, key) - first > kMostKeysForEachRow * step.rows.size()) return false;
  std::size_t bytes = 0;
  std::uint64_t previous = first;
  for (const Row& row : std::span{step.rows}.subspan(1)) {
    const std::uint64_t rank = rank_of_key(row.locator, key);
    if (rank <= std::exchange(previous, rank)) return false;
    bytes += row.values.size();
  }
  return step.action != Action::kUpdate || bytes <= kMostSortedRowBytes * step.rows.size();
}

bool can_be_copied(const PostgresTable& table, const Step& step) {
  const auto is_plain = [&](std::size_t column) {
    return !table.columns[column].generated && !table.columns[column].fit.must_print_back();
  };
  // A statement's parameters would be copied whole into libpq's buffer.
  const bool is_huge = step.rows.back().values.size() >= kHugeValueBytes;
  return (step.rows.size() >= kFewestRowsInCopy || is_huge) && !step.one_by_one && !table.defers_keys &&
         !step.columns.empty() && std::ranges::all_of(step.columns, is_plain) &&
         !table.access.is_gated(use_of(table, StatementKind::kInsert, step.columns)) &&
         has_binary_form(table, step.columns, step.rows);
}

}  // namespace

StatementKind choose_statement(const Step& step) {
  using enum StatementKind;
  if (step.action == Action::kExpectValid) return kTestSet;
  const auto& table = static_cast<const PostgresTable&>(*step.table);
  const bool as_set = can_be_set(table, step);
  if (step.action == Action::kUpdate)
    return !as_set ? kUpdate : is_dense_range(table, step) ? kUpdateRange : kUpdateSet;
  if (step.action != Action::kInsert)
    return !as_set ? kDelete : is_dense_range(table, step) ? kDeleteRange : kDeleteSet;
  if (can_be_copied(table, step)) return kCopy;
  const auto is_generated = [&](std::size_t column) { return table.columns[column].generated; };
  return as_set && !std::ranges::all_of(step.columns, is_generated) ? kInsertSet : kInsert;
}

}  // namespace redogate::replicat
