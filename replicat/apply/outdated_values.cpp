#include "replicat/apply/outdated_values.h"

#include <fmt/core.h>

#include <map>

#include "common/base/crc32c.h"
#include "common/daemon/log.h"

namespace redogate::replicat {
namespace {

const std::string kOutdatedScope = "outdated values";

// By the source's id of the table and with no column, so that it outlasts a change of their names.
std::string name_of_value(const TargetTable& table, Bytes value) {
  return fmt::format("{} {} {:08x}", table.source->source_id, value.size(), crc32c(value));
}

bool may_go_out_of_line(const ColumnDefinition& column, Value value) {
  constexpr std::size_t kSizeOfPointer = 16;
  return value.present() && !column.key && (value.bytes.size() > kSizeOfPointer || column.shape.size() > 1);
}

}  // namespace

void OutdatedValues::note_missed(Route& route, const Change& change) {
  if (!route.lends_values || (change.operation != Operation::kInsert && change.operation != Operation::kUpdate)) return;
  RowMapper* const mapper = change.table == route.source ? route.mapper.get() : nullptr;
  std::vector<Value> values;
  split_image(change.new_image, change.table->columns.size(), values);
  std::map<std::uint16_t, Value> missed;
  for (std::size_t place = 0; place < values.size(); ++place) {
    const auto copy = mapper != nullptr ? mapper->copy_of(place) : place;
    if (copy && may_go_out_of_line(change.table->columns[place], values[place]) && route.table->keeps_value_of(*copy))
      missed[static_cast<std::uint16_t>(*copy)] = values[place];
  }
  if (missed.empty()) return;
  Columns columns;
  columns.reserve(missed.size());
  for (const auto& [column, value] : missed) columns.push_back(column);
  const Change update{Operation::kUpdate, change.table, change.old_image, change.new_image};
  const Bytes locator = mapper != nullptr          ? mapper->locator_of(update)
                        : change.old_image.empty() ? change.new_image
                                                   : change.old_image;
  RowStore& store = target_.expect_rows();
  std::optional<std::string> row;
  store.guard_change();
  try {
    row = store.inspector().read_row(*route.table, locator, columns);
  } catch (const Refusal&) {
    store.undo_change();  // No later change could read that row either.
  }
  if (!row) return;
  split_image(*row, route.table->source->columns.size(), values);
  for (const auto& [column, value] : missed) {
    if (values[column].present() && values[column] != value)
      notebook_.write(kOutdatedScope, name_of_value(*route.table, values[column].bytes), "");
  }
}

bool OutdatedValues::is_outdated(const TargetTable& table, std::size_t column, Bytes value) {
  const std::string name = name_of_value(table, value);
  if (!notebook_.find(kOutdatedScope, name)) return false;
  log_warning(
      Code::kValuesLacking,
      fmt::format("the log lacks the unchanged column {}, and it is not taken from {}: a change of that value was "
                  "discarded or parked. Next step: run RETRY ERROR, or copy the value from the source. If the row is "
                  "right as it is, run this on the target: {};",
                  display_name(table.source->columns[column].name), to_string(table.name),
                  Notebook::erasure(notebook_.tables(), kOutdatedScope, name)));
  return true;
}

}  // namespace redogate::replicat
