#include "replicat/apply/truncation.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"
#include "replicat/targets/interface/binding.h"

namespace redogate::replicat {
namespace {

// The key, and the columns that the route's WHERE and FILTER read. Empty if the target's rows cannot show whether they
// are in the route's share.
Columns columns_of_share(const Route& route) {
  auto columns = route.mapper && route.mapper->share_follows_rows() ? route.mapper->share_columns() : std::nullopt;
  if (!columns || route.toggles.converts()) return {};
  for (const std::size_t column : locating_columns(*route.table)) columns->insert(column);
  return {columns->begin(), columns->end()};
}

bool is_asked_for(const Batch::Item& item) {
  const Toggles& toggles = item.route->toggles;
  return item.reloads ? toggles.reloads.has_value() : toggles.truncates_asked_for;
}

std::optional<bool> is_in_share(const Route& route, Bytes image, std::vector<Value>& values) {
  split_image(image, route.table->source->columns.size(), values);
  return route.mapper->is_in_share(values);
}

}  // namespace

// Rows that are on no feeder's record, and that the source's statement did not remove.
std::optional<Truncation::Obstacle> Truncation::unrecorded_rows(const Batch::Item& item) const {
  const Route& route = *item.route;
  const TableName& table = route.table->name;
  if (is_asked_for(item) || target_.events() != nullptr) return std::nullopt;
  Feeders::Other other{.description = "", .is_of_this_replicat = true};
  if (origins_.is_two_way(table, route.table->storage)) {
    other.description = "this side of the two-way pair, and may not have reached the other yet";
  } else if (item.spares_children && feeders_.has_earlier_rows(table) &&
             !target_.inspector().relation(table).value().has_children) {
    other.description = "the source table's children, if they were copied into this table";
  }
  if (other.description.empty() || !feeders_.has_rows(table)) return std::nullopt;
  return obstacle_of(route, other);
}

// GETTRUNCATES and GETRELOADS allow the loss of rows that this replicat wrote, but not of another replicat's.
std::vector<Feeders::Other> Truncation::others(const Batch::Item& item) const {
  std::vector<Feeders::Other> found = feeders_.others(Flow::of(*item.route), sources_);
  if (is_asked_for(item))
    std::erase_if(found, [](const Feeders::Other& other) { return other.is_of_this_replicat || other.is_gone; });
  return found;
}

Truncation::Obstacle Truncation::obstacle_of(const Route& route, const Feeders::Other& other) const {
  const std::string instead = route.rule->logs_values() ? " in place of its MVLOG, until this point is passed" : "";
  const std::string way_on =
      target_.events() != nullptr
          ? "Give each table a TARGET of its own, or add IGNORETRUNCATES to the MAP."
          : fmt::format("Delete this table's rows from the target, and add IGNORETRUNCATES to the MAP{}.", instead);
  return {"it would also remove the rows that came from " + other.description,
          way_on + (other.is_of_this_replicat ? " To empty the target table all the same, add GETTRUNCATES, or for a "
                                                "rewrite GETRELOADS."
                                              : how_to_forget(other))};
}

std::optional<bool> Truncation::holds_only_share(const Route& route, const Columns& columns) const {
  std::optional<bool> answer = true;
  std::vector<Value> values;
  target_.expect_rows().inspector().scan(*route.table, columns, [&](Bytes image) {
    answer = is_in_share(route, image, values);
    return answer == true;
  });
  return answer;
}

bool Truncation::delete_share(const Route& route, const Columns& columns) const {
  bool is_done = true;
  std::vector<Value> values;
  target_.expect_rows().inspector().scan(*route.table, columns, [&](Bytes image) {
    const auto is_own = is_in_share(route, image, values);
    is_done = is_own && std::ranges::all_of(columns, [&](std::size_t column) { return values[column].known(); });
    if (is_done && *is_own) target_.expect_rows().apply_row(Action::kDelete, *route.table, {}, {image, {}});
    return is_done;
  });
  return is_done;
}

std::optional<Truncation::Obstacle> Truncation::add(const Batch::Item& item) {
  const Route& route = *item.route;
  TargetTable& table = *route.table;
  if (item.ancestors_truncated < route.ancestor) {
    return obstacle_of(route,
                       {route.source->inherits() ? "the parent and its other children" : "the other partitions"});
  }
  const std::vector<Feeders::Other> found = others(item);
  if (!found.empty() && !feeders_.has_rows(table.name)) return std::nullopt;
  const auto foreign = std::ranges::find(found, false, &Feeders::Other::is_same_table);
  if (foreign != found.end()) return obstacle_of(route, *foreign);
  if (auto obstacle = unrecorded_rows(item)) return obstacle;
  if (item.reloads && !route.toggles.reloads && !table.own_columns.empty()) {
    return Obstacle{"the target would lose the values of its own columns " + join(table.own_columns, ", "),
                    "GETRELOADS in the MAP empties it all the same."};
  }
  const Columns columns = target_.events() == nullptr ? columns_of_share(route) : Columns{};
  if (!columns.empty() && (!found.empty() || holds_only_share(route, columns) == false)) {
    if (delete_share(route, columns)) return std::nullopt;
    return obstacle_of(route, found.empty() ? Feeders::Other{"outside its WHERE or FILTER"} : found.front());
  }
  if (!found.empty()) return obstacle_of(route, found.front());
  whole_.push_back(&item);
  return std::nullopt;
}

std::optional<Truncation::Obstacle> Truncation::finish() {
  if (whole_.empty() || target_.events() != nullptr) return std::nullopt;
  std::vector<TargetTable*> tables;
  tables.reserve(whole_.size());
  for (const Batch::Item* item : whole_) tables.push_back(item->route->table.get());
  target_.expect_rows().truncate(tables);
  for (const Batch::Item* item : whole_) {
    // Look again, now that the table is locked: a replicat that has begun to write meanwhile has noted itself first.
    if (const auto found = others(*item); !found.empty()) return obstacle_of(*item->route, found.front());
    feeders_.note_emptied(item->route->table->name);
  }
  return std::nullopt;
}

}  // namespace redogate::replicat
