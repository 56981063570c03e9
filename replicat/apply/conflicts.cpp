#include "replicat/apply/conflicts.h"

#include <fmt/core.h>

#include "common/base/crc32c.h"
#include "common/base/text.h"
#include "common/change/value_text.h"
#include "common/mapping/call.h"
#include "replicat/targets/interface/inspector.h"

namespace redogate::replicat {
namespace {

using enum Conflict;
using Method = Resolution::Method;

// A site sees only the other's changes, not which of its own the other had by then. In two cases that decides whether
// the rules give both sites the same row, so a note on the row's first conflict lets the second change be refused:
//
// - The other's insert lost here, and the other goes on from the inserted amounts. It may then keep its row, while the
//   difference would be added to another base here.
// - The other's update won a tie here, and the other goes on to a row with the same deciding value that would have lost
//   it. It may then take the row that lost here.
const std::string kLostInsertsScope = "inserts that lost";
const std::string kTiesScope = "ties";  // A note has the rank of the row that lost.

bool may_be_in_pair(RowStore& target) {
  const auto server = target.inspector().server();
  return server && server->can_be_captured;
}

ConflictResolver::Outcome unsafe(std::string why) { return {.why_unsafe = std::move(why)}; }

bool takes_incoming(Method method, int order) {
  switch (method) {
    case Method::kMax: return order > 0;
    case Method::kMin: return order < 0;
    case Method::kMaxOrEqual: return order >= 0;
    case Method::kMinOrEqual: return order <= 0;
    default: return method == Method::kOverwrite;
  }
}

}  // namespace

ConflictResolver::ConflictResolver(const MapRule& rule, TargetTable& table, bool is_two_way)
    : rule_{rule}, table_{table}, is_two_way_{is_two_way} {
  const TableDefinition& source = *table.source;
  const auto mistake = [&](std::string_view message, std::string_view next_step = "") {
    return Error{Code::kParameter, fmt::format("{}: {}", rule.place, message), next_step};
  };
  if (!table.key_is_unique)
    throw mistake(
        fmt::format("conflicts can be detected only by a unique key, and {} has none", to_string(table.name)));
  for (const Resolution& resolution : rule.conflicts.resolutions) {
    Group group{
        &resolution,
        {},
        resolution.deciding_column.empty() ? std::nullopt : std::optional{place_of(resolution.deciding_column)}};
    for (const std::uint16_t column : table.written) {
      const auto names_it = [&](const Resolution& some) {
        return some.conflict == resolution.conflict &&
               std::ranges::any_of(some.columns, [&](const std::string& name) { return place_of(name) == column; });
      };
      const bool is_member =
          resolution.is_default ? std::ranges::none_of(rule.conflicts.resolutions, names_it) : names_it(resolution);
      if (!is_member || source.columns[column].key) continue;
      if (resolution.method == Method::kDelta && (type_of(source.columns[column]) != Formula::Type::kNumber ||
                                                  source.columns[column].type == ValueType::kBool))
        throw mistake(
            fmt::format("USEDELTA covers column {}, which is no number", display_name(source.columns[column].name)));
      group.columns.push_back(column);
    }
    groups_[static_cast<std::size_t>(resolution.conflict)].push_back(std::move(group));
  }
  std::set<std::uint16_t> amounts;
  for (const Group& group : groups(kUpdateRowExists)) {
    if (group.rule->method == Method::kDelta) amounts.insert(group.columns.begin(), group.columns.end());
  }
  for (const Group& group : groups(kInsertRowExists)) {
    for (const std::uint16_t column : group.rule->method == Method::kDelta ? group.columns : Columns{})
      amounts.erase(column);
  }
  if (!groups(kInsertRowExists).empty()) amounts_.assign(amounts.begin(), amounts.end());
  on_update_ = comparison_for(rule.conflicts.on_update, kUpdateRowExists);
  on_delete_ = comparison_for(rule.conflicts.on_delete, kDeleteRowExists);
  if (source.old_row != OldRow::kWhole && (!on_update_.columns.empty() || !on_delete_.columns.empty())) {
    throw mistake(
        fmt::format("old values of {} are to be compared, and the log does not have them", to_string(source.name)),
        fmt::format("Add LOGALLSUPCOLS to the extract, or run ALTER TABLE {} REPLICA IDENTITY FULL; on the source.",
                    to_string(source.name)));
  }
}

std::uint16_t ConflictResolver::place_of(const std::string& name) const {
  if (const auto place = find_column(*table_.source, name)) return static_cast<std::uint16_t>(*place);
  throw Error{Code::kParameter,
              fmt::format("{}: {} gets no column {}", rule_.place, to_string(table_.name), display_name(name)), ""};
}

// A conflict that is to be resolved is looked for, by all columns unless COMPARECOLS says otherwise.
ConflictResolver::Comparison ConflictResolver::comparison_for(const std::optional<ComparedColumns>& given,
                                                              Conflict conflict) const {
  using enum ComparedColumns::Kind;
  const ComparedColumns compared =
      given.value_or(ComparedColumns{groups(conflict).empty() && !is_two_way_ ? kKey : kAll});
  std::set<std::uint16_t> named;
  for (const std::string& name : compared.names) named.insert(place_of(name));
  Comparison comparison{{}, compared.kind == kKeyAndModified};
  for (const std::uint16_t column : table_.written) {
    const ColumnDefinition& definition = table_.source->columns[column];
    if (!definition.key && !definition.transient && compared.kind != kKey &&
        named.contains(column) == (compared.kind == kKeyIncluding))
      comparison.columns.push_back(column);
  }
  return comparison;
}

// For each group how its deciding value compares; and last, whether the old values differ from the target's.
std::optional<std::vector<int>> ConflictResolver::examine(RowStore& target, Conflict conflict,
                                                          const Comparison& comparison, const ChangeView& view) const {
  const std::vector<Value>& before = view.locating_values();
  const auto incoming = [&](std::size_t column) {
    return column < view.new_values().size() && view.new_values()[column].known() ? view.new_values()[column]
                                                                                  : before[column];
  };
  std::vector<Probe> probes;
  for (const Group& group : groups(conflict)) {
    const std::uint16_t column = group.deciding.value_or(table_.key.front());
    if (!incoming(column).known())
      throw Refusal{"the trail lacks the value that decides the conflict; add GETBEFORECOLS", false, "22004"};
    probes.push_back({column, incoming(column), group.deciding.has_value()});
  }
  for (const std::uint16_t column : comparison.columns) {
    if (before[column].state == ValueState::kUnchanged) continue;  // The update does not write it.
    if (!before[column].known())
      throw Refusal{"the trail lacks the old values to compare; add GETBEFORECOLS", false, "22004"};
    if (!comparison.only_modified || conflict == kDeleteRowExists || incoming(column) != before[column])
      probes.push_back({column, before[column], false});
  }
  auto orders = target.compare(table_, view.row().locator, probes);
  if (!orders) return std::nullopt;
  const bool differs =
      std::ranges::any_of(std::span{*orders}.subspan(groups(conflict).size()), [](int order) { return order != 0; });
  orders->resize(groups(conflict).size());
  orders->push_back(differs ? 1 : 0);
  return orders;
}

ConflictResolver::Outcome ConflictResolver::apply(RowStore& target, Notebook& notes, Operation operation,
                                                  const ChangeView& view) const {
  if (operation == Operation::kInsert) return insert(target, notes, view);
  const bool updates = operation == Operation::kUpdate;
  const auto write = [&](Action action) {
    if (action == Action::kInsert && view.lacks_large_values())
      throw Refusal{"the row has to be inserted, and the log lacks one of its large values", false, "22004"};
    const bool with_key = action == Action::kInsert || view.changes_key();
    target.apply_row(action, table_, updates ? columns_to_write(table_, view.new_values(), with_key) : Columns{},
                     view.row());
  };
  const auto orders =
      examine(target, updates ? kUpdateRowExists : kDeleteRowExists, updates ? on_update_ : on_delete_, view);
  if (!orders) return settle(updates ? kUpdateRowMissing : kDeleteRowMissing, [&] { write(Action::kInsert); });
  if (orders->back() == 0) {
    if (updates && is_two_way_ && undoes_tie(notes, view))
      return unsafe("the row won a tie here, and this update changes it again with the same deciding value");
    write(updates ? Action::kUpdate : Action::kDelete);
    return {};
  }
  if (updates && is_two_way_ && !amounts_.empty() &&
      notes.find(kLostInsertsScope, name_of_row(view, view.locating_values(), table_.written))) {
    return unsafe(
        "both sides inserted the row, and this update starts from the amounts that lost here. USEDELTA for "
        "INSERTROWEXISTS prevents that");
  }
  return updates ? merge(target, notes, kUpdateRowExists, view, *orders)
                 : settle(kDeleteRowExists, [&] { write(Action::kDelete); });
}

// It tries first, since another session may insert the row just after a look.
ConflictResolver::Outcome ConflictResolver::insert(RowStore& target, Notebook& notes, const ChangeView& view) const {
  if (!groups(kInsertRowExists).empty()) target.guard_change();
  try {
    target.apply_row(Action::kInsert, table_, columns_to_write(table_, view.new_values(), true), view.row());
    return {};
  } catch (const Refusal& refusal) {
    if (!refusal.duplicate || groups(kInsertRowExists).empty()) throw;
    target.undo_change();
    const auto orders = examine(target, kInsertRowExists, {}, view);
    if (!orders) throw;
    Outcome outcome = merge(target, notes, kInsertRowExists, view, *orders);
    if (amounts_.empty() || !may_be_in_pair(target)) return outcome;
    std::vector<Probe> probes;
    for (const std::uint16_t column : table_.written) {
      if (view.new_values()[column].known() && !table_.source->columns[column].transient)
        probes.push_back({column, view.new_values()[column], false});
    }
    if (target.compare(table_, view.row().locator, probes) != std::vector<int>(probes.size()))
      notes.write(kLostInsertsScope, name_of_row(view, view.new_values(), table_.written), "");
    return outcome;
  }
}

ConflictResolver::Outcome ConflictResolver::merge(RowStore& target, Notebook& notes, Conflict conflict,
                                                  const ChangeView& view, const std::vector<int>& orders) const {
  if (groups(conflict).empty()) return {false};
  Outcome outcome{true, conflict};
  std::set<std::uint16_t> written;
  std::vector<std::string> words;
  for (const Group& group : groups(conflict)) {
    const Method method = group.rule->method;
    const int order = orders[words.size()];
    const bool takes =
        takes_incoming(method, order == 0 && group.deciding ? break_tie(target, notes, group, view) : order);
    for (const std::uint16_t column : group.columns) {
      const Value after = view.new_values()[column];
      if (takes && after.known()) written.insert(column);
      if (method == Method::kDelta && !merge_amount(target, conflict, column, view, written)) {
        return unsafe(fmt::format("both sides changed column {}, and one of them to NULL, which USEDELTA cannot add to",
                                  display_name(table_.source->columns[column].name)));
      }
    }
    if (takes && group.rule->is_default && view.changes_key()) written.insert(table_.key.begin(), table_.key.end());
    outcome.discards |= method == Method::kDiscard;
    words.push_back(fmt::format("{} {}", to_string(method),
                                method == Method::kDelta ? "added the difference"
                                : takes                  ? "took the change"
                                                         : "kept the target's values"));
  }
  if (!written.empty()) target.apply_row(Action::kUpdate, table_, {written.begin(), written.end()}, view.row());
  outcome.resolution = join(words, ", ");
  return outcome;
}

// An insert adds its whole amount. A column that was NULL counts as zero, but setting one to NULL is no difference, so
// this is false if the other side has changed it too.
bool ConflictResolver::merge_amount(RowStore& target, Conflict conflict, std::uint16_t column, const ChangeView& view,
                                    std::set<std::uint16_t>& written) const {
  const Value null{ValueState::kNull};
  const Value before = conflict == kInsertRowExists ? null : view.locating_values()[column];
  const Value after = view.new_values()[column];
  if (!after.known() || after == before) return true;
  const std::array probes{Probe{column, before, false}, Probe{column, null, false}};
  const std::vector<int> differs = target.compare(table_, view.row().locator, probes).value();
  if (differs[0] == 0) {
    written.insert(column);
  } else if (differs[1] == 0 || !after.present()) {
    return differs[1] == 0 && !after.present();
  } else {
    target.add_difference(table_, view.row().locator, column, before, after);
  }
  return true;
}

// The group's values in the order of their columns' names, as text that sorts as their states and bytes do.
std::string ConflictResolver::rank_of(const Group& group, const std::vector<Value>& values,
                                      const std::vector<Value>& others) const {
  Columns columns = group.columns;
  std::ranges::sort(columns, {}, [&](std::size_t column) { return table_.column_names[column]; });
  std::string rank;
  for (const std::size_t column : columns) {
    const Value value = values[column].known() ? values[column] : others[column];
    if (!table_.source->columns[column].transient)
      rank += fmt::format("{}{} ", static_cast<int>(value.state), value_text(ValueType::kBytea, value.bytes).substr(2));
  }
  return rank;
}

// For a note on one version of a row.
std::string ConflictResolver::name_of_row(const ChangeView& view, const std::vector<Value>& values,
                                          const Columns& columns) const {
  ByteBuffer key;
  ByteBuffer row;
  for (const std::size_t column : table_.key) put_value(key, view.locating_values()[column]);
  for (const std::size_t column : columns) {
    if (!table_.source->columns[column].transient)
      put_value(row, values[column].known() ? values[column] : view.locating_values()[column]);
  }
  return fmt::format("{} {:08x} {:08x}", table_.source->source_id, crc32c(key.view()), crc32c(row.view()));
}

// Ranks can be compared only if they are of the same columns.
std::string ConflictResolver::name_of_tie(const ChangeView& view, const Group& group) const {
  std::uint32_t columns = 0;
  for (const std::size_t column : group.columns) columns = crc32c(table_.column_names[column], columns);
  return fmt::format("{} {:08x}", name_of_row(view, view.new_values(), {group.deciding.value()}), columns);
}

// The other side compares the same two rows with their roles swapped, so both keep the one with the greater bytes.
int ConflictResolver::break_tie(RowStore& target, Notebook& notes, const Group& group, const ChangeView& view) const {
  RowInspector& inspector = target.inspector();
  // Only a database that can be a source has another side.
  const auto row = inspector.server() ? inspector.read_row(table_, view.row().locator, group.columns) : std::nullopt;
  if (!row) return 0;
  std::vector<Value> stored;
  split_image(*row, table_.source->columns.size(), stored);
  const std::string own = rank_of(group, stored, stored);
  const int order = rank_of(group, view.new_values(), view.locating_values()).compare(own);
  if (order != 0 && takes_incoming(group.rule->method, order) && may_be_in_pair(target))
    notes.write(kTiesScope, name_of_tie(view, group), own);
  return order;
}

bool ConflictResolver::undoes_tie(Notebook& notes, const ChangeView& view) const {
  const std::vector<Value>& before = view.locating_values();
  const std::vector<Value>& after = view.new_values();
  return std::ranges::any_of(groups(kUpdateRowExists), [&](const Group& group) {
    if (!group.deciding || (after[*group.deciding].known() && after[*group.deciding] != before[*group.deciding]))
      return false;
    const auto loser = notes.find(kTiesScope, name_of_tie(view, group));
    const int order = loser ? rank_of(group, after, before).compare(*loser) : 0;
    return order != 0 && !takes_incoming(group.rule->method, order);
  });
}

ConflictResolver::Outcome ConflictResolver::settle(Conflict conflict, const std::function<void()>& overwrite) const {
  if (groups(conflict).empty()) return {false};
  const Method method = groups(conflict).front().rule->method;
  if (method == Method::kOverwrite) overwrite();
  return {true, conflict,
          fmt::format("{} {} the change", to_string(method), method == Method::kOverwrite ? "took" : "dropped"),
          method == Method::kDiscard};
}

}  // namespace redogate::replicat
