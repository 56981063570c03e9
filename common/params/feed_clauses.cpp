// The clauses of MAP that make change tables and materialized view logs.
#include <fmt/core.h>

#include <set>

#include "common/params/parameters.h"

namespace redogate::params {
namespace {

using Kind = FeedRule::Kind;
using Action = ErrorRule::Action;

bool has_action(const MapRule& rule, std::initializer_list<Action> actions) {
  return std::ranges::any_of(rule.errors,
                             [&](const ErrorRule& error) { return std::ranges::count(actions, error.action) != 0; });
}

// A view's sums are right only while the target's rows are what the log says they were.
std::string_view why_rows_may_differ(const MapRule& rule, const ReplicatSettings& settings) {
  const Toggles& toggles = rule.toggles;
  if (toggles.handle_collisions) return "HANDLECOLLISIONS";
  if (toggles.insert_missing_updates) return "INSERTMISSINGUPDATES";
  if (!toggles.inserts || !toggles.updates || !toggles.deletes || !toggles.truncates)
    return "an operation that is ignored";
  if (!rule.rows.filters.empty()) return "FILTER";
  if (!rule.conflicts.empty()) return "conflict rules";
  const auto diverts = [](const MapRule& any) {
    return has_action(any, {Action::kParkTransaction, Action::kTransactionException});
  };
  return has_action(rule, {Action::kDiscard, Action::kIgnore, Action::kException}) ||
                 std::ranges::any_of(settings.maps, diverts)
             ? "a REPERROR that leaves changes out"
             : "";
}

void finish_log(const Draft& draft, MapRule& rule) {
  const std::string_view obstacle = rule.toggles.converts() ? "converted operations"
                                    : rule.logs_values()    ? why_rows_may_differ(rule, draft.settings.replicat)
                                                            : "";
  if (!obstacle.empty())
    throw draft.error(fmt::format("MVLOG cannot go with {}: the log would not tell what the target's rows were{}",
                                  obstacle, rule.toggles.converts() ? "" : ". A log of the key alone can"));
  MapRule log{rule.source, rule.target, rule.toggles, rule.place, rule.rows};
  log.rows.feed = rule.logs.front().rows.feed;
  log.toggles.handle_collisions = log.toggles.insert_missing_updates = false;
  for (Filter& filter : log.rows.filters) filter.error.clear();
  for (const MapRule& earlier : draft.settings.replicat.maps) {
    if (&earlier == &rule) break;
    const auto listed = [](const MapRule& some) {
      const std::vector<std::string>& names = some.rows.feed.columns.names;
      return std::set<std::string>{names.begin(), names.end()};
    };
    if (!earlier.logs.empty() && !rule.target.has_wildcard() && earlier.target.text() == rule.target.text() &&
        listed(earlier.logs.front()) != listed(log))
      throw draft.error(fmt::format("the MAP at {} fills the same log; list the same columns in both", earlier.place));
  }
  rule.logs = {std::move(log)};
}

void finish_change_table(const Draft& draft, MapRule& rule) {
  if (rule.toggles.converts() || !rule.logs.empty() || !rule.conflicts.empty() || !rule.rows.key_columns.empty())
    throw draft.error(
        "CHANGETABLE records changes as they are, so it takes no MVLOG, KEYCOLS, conflict rule or converted operation");
  if (!draft.load_place.empty())
    throw draft.error("a change table gets no initial load; take this MAP out of the SPECIALRUN");
  rule.toggles.insert_all = rule.toggles.truncates_asked_for = true;
  rule.toggles.reloads = rule.toggles.reloads.value_or(true);
}

}  // namespace

void set_change_table(Draft& draft, Given given) {
  FeedRule& feed = draft.map_in_hand().rows.feed;
  if (feed.is_set()) throw draft.error("this MAP has a second CHANGETABLE; keep one");
  feed.kind = given.has("OLD") ? Kind::kOld : given.has("NEW") ? Kind::kNew : Kind::kBoth;
}

void choose_feed_columns(Draft& draft, Given given) {
  ColumnChoice& choice = draft.map_in_hand().rows.feed.columns;
  if (!choice.names.empty()) throw draft.error("this MAP has a second COLS or COLSEXCEPT; keep one");
  choice = {given.texts, given.has("COLS")};
}

void set_view_log(Draft& draft, Given given) {
  std::vector<MapRule>& logs = draft.map_in_hand().logs;
  if (!logs.empty()) throw draft.error("this MAP has a second MVLOG; keep one");
  logs.emplace_back().rows.feed = {Kind::kViewLog, {given.texts, true}};
}

// Change tables get a list of their own, since nothing that copies, compares or alters tables is to meet them.
void finish_feeds(Draft& draft) {
  ReplicatSettings& settings = draft.settings.replicat;
  for (MapRule& rule : settings.maps) {
    draft.place = rule.place;
    for (const MapRule& exception : rule.exceptions) {
      if (exception.rows.feed.is_set() || !exception.rows.feed.columns.names.empty() || !exception.logs.empty())
        throw draft.error("an exceptions map takes no CHANGETABLE, COLS or MVLOG");
    }
    if (rule.rows.feed.is_set()) {
      finish_change_table(draft, rule);
      settings.change_tables.push_back(rule);
    } else if (!rule.rows.feed.columns.names.empty()) {
      throw draft.error(
          "in a MAP, COLS and COLSEXCEPT are for a CHANGETABLE; use COLMAP, or put them in the extract's TABLE");
    } else if (!rule.logs.empty()) {
      finish_log(draft, rule);
    }
  }
  std::erase_if(settings.maps, [](const MapRule& rule) { return rule.rows.feed.is_set(); });
}

}  // namespace redogate::params
