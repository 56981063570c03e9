#include "replicat/apply/unchanged_values.h"

#include <algorithm>
#include <deque>
#include "replicat/apply/change_view.h"

namespace redogate::replicat {
namespace {

const std::string kScope = "skipped updates";

bool lacks_values(const Change& update) {
  ImageReader values{update.new_image};
  return std::ranges::any_of(update.table->columns, [&](const ColumnDefinition&) { return !values.next().known(); });
}

}  // namespace

bool UnchangedValues::are_needed(const Change& update, std::vector<Route>& routes, const Circumstances& circumstances) {
  if (std::ranges::none_of(routes, [](const Route& route) { return route.mapper != nullptr; }) || !lacks_values(update))
    return false;
  return std::ranges::any_of(routes, [&](Route& route) {
    return route.mapper && route.toggles.updates &&
           route.mapper->map(update, circumstances).verdict == RowMapper::Verdict::kLacksValue;
  });
}

void UnchangedValues::note_skipped_update(Route& route) {
  if (route.has_skipped_update) return;
  route.has_skipped_update = true;
  if (!route.mapper->may_skip_updates()) return;
  if (!notebook_.find(kScope, to_string(route.table->name))) notebook_.write(kScope, to_string(route.table->name), "");
}

bool UnchangedValues::is_in_step(const Route& route) const {
  if (route.is_feed() || route.toggles.converts() || !route.toggles.updates || !route.table->key_is_unique)
    return false;
  return !route.mapper || !route.mapper->may_skip_updates() || !notebook_.find(kScope, to_string(route.table->name));
}

Change UnchangedValues::fill_in(const Change& update, std::vector<Route>& routes) {
  std::vector<Value> values;
  split_image(update.new_image, update.table->columns.size(), values);
  std::deque<std::string> rows;
  for (Route& route : routes) {
    if (target_.events() != nullptr || update.table->old_row == OldRow::kNotLogged || !is_in_step(route)) continue;
    std::map<std::uint16_t, std::size_t> wanted;  // The source's column for each of the route's.
    for (std::size_t place = 0; place < values.size(); ++place) {
      const auto copy = route.mapper ? route.mapper->copy_of(place) : place;
      if (!values[place].known() && copy && route.table->keeps_value_of(*copy))
        wanted[static_cast<std::uint16_t>(*copy)] = place;
    }
    Columns columns;
    for (const auto& [column, place] : wanted) columns.push_back(column);
    const Bytes locator = route.mapper               ? route.mapper->locator_of(update)
                          : update.old_image.empty() ? update.new_image
                                                     : update.old_image;
    auto row = target_.expect_rows().inspector().read_row(*route.table, locator, columns);
    if (!row) without_row_.push_back(&route);
    if (!row) continue;
    std::vector<Value> stored;
    split_image(rows.emplace_back(std::move(*row)), route.table->source->columns.size(), stored);
    for (const auto& [column, place] : wanted) {
      if (stored[column].present() && outdated_.is_outdated(*route.table, column, stored[column].bytes)) continue;
      // NULL is never out of line, so a row that has it is out of step.
      if (stored[column].present() || (stored[column].known() && values[place].state != ValueState::kUnchanged))
        values[place] = stored[column];
    }
  }
  image_.reset(kMiB);
  for (const Value& value : values) put_value(image_, value);
  Change whole = update;
  whole.new_image = image_.view();
  if (!lacks_old_large_values(update)) return whole;
  old_image_.reset(kMiB);
  ImageReader old_values{update.old_image};
  for (const Value& value : values) {
    const Value old = old_values.next();
    put_value(old_image_, old.state == ValueState::kUnchanged && value.known() ? value : old);
  }
  whole.old_image = old_image_.view();
  return whole;
}

}  // namespace redogate::replicat
