#include "extract/sources/postgres_logical/capture/schema_tracker.h"

#include <fmt/core.h>

#include "common/daemon/log.h"
#include "extract/sources/postgres_logical/schema/formulas.h"
#include "extract/sources/postgres_logical/schema/window.h"

namespace redogate::extract::logical {
namespace {

constexpr std::size_t kMostNewTablesAtOnce = 500;  // They are locked together.

// The offsets that DdlPlayer is told of, around the rows of a copy.
constexpr std::uint64_t kBeforeRows = 0;
constexpr std::uint64_t kAtRows = 1;
constexpr std::uint64_t kAfterRows = 2;

bool is_same(const Reading& known, const Reading& fresh) {
  return known.tables == fresh.tables && known.trigger == fresh.trigger &&
         edits_between(known.dictionary, fresh.dictionary).empty();
}

}  // namespace

SchemaTracker::SchemaTracker(SchemaState state, const Settings& settings, TransactionOutput& output, AskCatalogs ask)
    : state_{std::move(state)},
      settings_{settings},
      relations_{state_.current.dictionary, settings.extract.tables},
      ddl_{state_.current.dictionary, relations_, settings.ddl, output, std::move(ask)} {
  if (state_.ahead) later_relations_.emplace(state_.ahead->dictionary, settings.extract.tables);
  std::erase_if(state_.flows, [&](const auto& entry) {  // The parameters may have changed.
    const auto table = dictionary().find_class(entry.first);
    return !table || relations_.rule_for(*table) == nullptr;
  });
  for (const auto& [table, flow] : state_.flows) {
    if (flow != Flow::kFlowing) lacking_.insert(table);
  }
}

bool SchemaTracker::offer(Reading reading, bool is_needed) {
  const auto has_no_flow = [&](const ClassRow& table) { return !state_.flows.contains(table.oid); };
  if (!is_needed && is_same(latest(), reading) &&
      (state_.ahead || std::ranges::none_of(captured_classes(dictionary(), relations_), has_no_flow)))
    return false;
  later_relations_.reset();
  state_.ahead = std::move(reading);
  later_relations_.emplace(state_.ahead->dictionary, settings_.extract.tables);
  is_window_open_ = false;
  ++version_;
  return true;
}

bool SchemaTracker::heeds_trigger() const {
  return state_.current.trigger.log_table != 0 && latest().trigger == state_.current.trigger;
}

// For a table that the latest reading captures. Nothing if it was there before it came into capture.
std::optional<Flow> SchemaTracker::flow_ahead(const ClassRow& table) const {
  if (const auto found = state_.flows.find(table.oid); found != state_.flows.end()) return found->second;
  return dictionary().find_class(table.oid) ? std::nullopt : std::optional{Flow::kNew};
}

std::set<Oid> SchemaTracker::tables_to_copy() const {
  std::set<Oid> tables;
  std::size_t new_ones = 0;
  for (const ClassRow& table : captured_classes(latest().dictionary, latest_relations())) {
    const std::optional<Flow> flow = flow_ahead(table);
    if (flow == Flow::kStale || (flow == Flow::kNew && ++new_ones <= kMostNewTablesAtOnce)) tables.insert(table.oid);
    if (flow != Flow::kStale || latest_relations().rule_for(table)->toggles.reloads != false) continue;
    throw Error{Code::kTableCopied,
                fmt::format("table {} has to be copied afresh, and its TABLE has IGNORERELOADS",
                            to_string(latest().dictionary.name_of(table))),
                "Take that out, and start the extract again."};
  }
  return tables;
}

void SchemaTracker::turn_to(const Transaction& transaction, Writing writing) {
  transaction_ = &transaction;
  writing_ = writing;
  has_begun_ = false;
}

void SchemaTracker::play(const Edits& edits) {
  if (edits.empty()) return;
  if (!std::exchange(has_begun_, true)) ddl_.begin(*transaction_, writing_);
  for (const Edit& edit : edits) ddl_.edit(edit.catalog, edit.row, edit.removed, kBeforeRows);
}

void SchemaTracker::flush() {
  if (!has_begun_) return;
  if (ddl_.has_edits()) ddl_.flush(kBeforeRows);
  // One that comes into capture later does so with rows, and the replicat hears of that.
  for (const Oid oid : std::exchange(created_, {})) {
    const auto table = dictionary().find_class(oid);
    if (!table || !is_logged_table(*table) || relations_.rule_for(*table) == nullptr) set_flow(oid, std::nullopt);
  }
}

void SchemaTracker::write_owed() {
  if (!ddl_.is_due()) return;
  ddl_.begin(*transaction_, writing_);
  ddl_.flush(kBeforeRows);
}

void SchemaTracker::set_flow(Oid table, std::optional<Flow> flow) {
  state_.flows.erase(table);
  lacking_.erase(table);
  if (flow) state_.flows[table] = *flow;
  if (flow && flow != Flow::kFlowing) lacking_.insert(table);
  ++version_;
}

void SchemaTracker::give_up(Oid table, std::string_view reason) {
  if (lacking_.contains(table)) return;
  set_flow(table, Flow::kStale);
  if (writing_ == Writing::kEarlier || !latest().dictionary.find_class(table)) return;
  log_warning(Code::kTableCopied,
              fmt::format("table {} will be copied afresh into the trail, since {}",
                          to_string(dictionary().name_of(dictionary().find_class(table).value())), reason));
}

void SchemaTracker::note_truncate(Oid table) {
  if (!state_.current.publishing_of(table).is_listed && state_.truncated.insert(table).second) ++version_;
}

void SchemaTracker::open_window(bool is_at_mark) {
  const Window window = plan_window(state_, relations_, later_relations_.value(), is_at_mark);
  for (const auto& [table, reason] : window.doubts) give_up(table, reason);
  play(window.early);
  flush();
  is_window_open_ = true;
  ++version_;
}

void SchemaTracker::give_up_trigger() {
  flush();
  state_.current.trigger = {};
  ++version_;
  if (window_is_due()) open_window(false);
}

bool SchemaTracker::has_stale_table() const {
  return std::ranges::any_of(lacking_, [&](Oid table) { return state_.flows.at(table) == Flow::kStale; });
}

// DDL may check the rows of a table, so it has to wait for those that the trail lacks.
void SchemaTracker::follow(const Firing& firing) {
  if (!heeds_trigger()) return;
  Edits edits = firing.edits_to(dictionary());
  const auto refers_to_lacking = [&](const Edit& edit) {
    return edit.catalog == Catalog::kConstraint && !edit.removed &&
           lacking_.contains(ConstraintRow{edit.row}.referenced_table);
  };
  if (!firing.tells_all() || has_stale_table() || std::ranges::any_of(edits, refers_to_lacking) ||
      !tables_whose_formulas_may_change(state_.current, edits).empty())
    return give_up_trigger();
  for (const Edit& edit : edits) {
    const Oid oid = first_of_key(row_key(edit.catalog, edit.row));
    if (edit.catalog != Catalog::kClass || (!edit.removed && dictionary().find_class(oid))) continue;
    set_flow(oid, edit.removed ? std::nullopt : std::optional{Flow::kNew});
    created_.insert(oid);
  }
  for (const auto& [key, row] : latest().dictionary.rows(Catalog::kRole)) {  // They fire no trigger.
    if (!dictionary().find_row(Catalog::kRole, key)) edits.insert(edits.begin(), {Catalog::kRole, row});
  }
  play(edits);
  for (const auto& [table, publishing] : firing.published()) {
    if (!lacking_.contains(table)) continue;
    state_.current.tables[table] = publishing;
    set_flow(table, Flow::kFlowing);
  }
  for (const Oid table : firing.withdrawn()) {
    if (state_.flows.contains(table)) give_up(table, "it has lost its replica identity");
  }
}

std::optional<std::map<Oid, bool>> SchemaTracker::begin_closing(bool has_copied_rows) {
  Reading& ahead = state_.ahead.value();
  ahead.mark = 0;
  ++version_;
  std::map<Oid, bool> wanted;
  std::map<Oid, Flow> flows;
  std::vector<Rewrite> rewrites;
  for (const ClassRow& table : captured_classes(ahead.dictionary, later_relations_.value())) {
    const std::optional<Flow> flow = flow_ahead(table);
    const bool is_copied = has_copied_rows && ahead.copied.contains(table.oid);
    // With more new tables than one copy takes, the rest follow.
    if (!is_copied && (flow == Flow::kStale || (flow == Flow::kNew && (!has_copied_rows || ahead.copied.empty()))))
      return std::nullopt;
    if (!flow && ahead.publishing_of(table.oid).version.empty()) return std::nullopt;
    flows[table.oid] = flow == Flow::kNew && !is_copied ? Flow::kNew : Flow::kFlowing;
    if (!is_copied || flow.value_or(Flow::kFlowing) == Flow::kFlowing) continue;
    wanted[table.oid] = flow == Flow::kStale;
    rewrites.push_back({table.oid, kBeforeRows, kAtRows, flow == Flow::kNew, true});
  }
  for (const auto& [table, flow] : flows) {
    const auto row = state_.flows.contains(table) ? std::nullopt : dictionary().find_class(table);
    if (!row || relations_.rule_for(*row) == nullptr || writing_ != Writing::kNow) continue;
    log_warning(Code::kScopeChanged,
                fmt::format("table {} is captured from here on. Next step: copy it to the target afresh.",
                            to_string(dictionary().name_of(*row))));
  }
  has_begun_ = true;
  ddl_.begin(*transaction_, writing_, writing_ == Writing::kNow ? std::move(rewrites) : std::vector<Rewrite>{});
  play(edits_between(dictionary(), ahead.dictionary));
  ddl_.flush(kBeforeRows);
  state_.flows.clear();
  lacking_.clear();
  for (const auto& [table, flow] : flows) set_flow(table, flow);
  return wanted;
}

void SchemaTracker::end_closing() {
  ddl_.flush(kAfterRows);  // The constraints that had to wait for the rows.
  Reading& ahead = state_.ahead.value();
  Reading& current = state_.current;
  current.tables = std::move(ahead.tables);
  current.trigger = ahead.trigger;
  current.sends_generated = ahead.sends_generated;
  current.formulas = std::move(ahead.formulas);
  later_relations_.reset();
  state_.ahead.reset();
  state_.truncated.clear();
  ++version_;
}

}  // namespace redogate::extract::logical
