#include "admin/migration/pending_ddl.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include <ranges>
#include "common/daemon/log.h"
#include "common/trail/reader.h"

namespace redogate::admin {
namespace {

using replicat::Loads;

constexpr auto kPassedOverErrors = std::to_array<std::string_view>(
    {"42701", "42710", "42723", "42P06", "42P07", "42P16",           // It is there already.
     "3F000", "42703", "42704", "42883", "42P01", "22023", "42830",  // It is not there: the last two a label and a key.
     "42809", "55000", "2BP01",                                      // The object is in a later state.
     replicat::Refusal::kNotSupported});  // The replicat could not follow it for the sake of the rows, which are now
                                          // copied afresh.

bool is_of_columns(const Ddl& ddl) {
  return ddl.effect == DdlEffect::kAddColumn || ddl.effect == DdlEffect::kDropColumn ||
         ddl.effect == DdlEffect::kRenameColumn;
}

bool changes_id(const Ddl& ddl) {
  return ddl.effect == DdlEffect::kMove && ddl.from.kind == ObjectName::Kind::kTable && ddl.from.id != 0 &&
         ddl.from.id != ddl.to.id;
}

bool brings_new_table(const Ddl& ddl) {
  return ddl.effect == DdlEffect::kCreateTable || ddl.effect == DdlEffect::kCreateParent;
}

bool alters_type(const Ddl& ddl) {
  return ddl.object_type == "TYPE" && ddl.verb == DdlVerb::kAlter && ddl.effect == DdlEffect::kNone &&
         !ddl.statement.empty();
}

// Rows that were copied earlier, or their changes in the trail, may not fit the result. A change of an enum or of a
// composite needs no place here: it comes with a record for each table that it respells.
bool bears_on_any_rows(const Ddl& ddl) {
  return (ddl.object_type == "DOMAIN" && ddl.verb == DdlVerb::kAlter) ||
         (ddl.object_type == "SCHEMA" && ddl.effect == DdlEffect::kMove);
}

}  // namespace

PendingDdl::PendingDdl(const Pairing& pair, const extract::SourceSnapshot& source, const Loads& earlier,
                       const LoadPlan& plan, Csn applied, LoadSession& session)
    : pair_{pair},
      source_{source},
      earlier_{earlier},
      session_{session},
      is_whole_{plan.is_whole},
      applied_{applied},
      from_{applied_} {
  for (const auto& [number, run] : earlier.runs) {
    if (run.state != Loads::State::kFlowing) from_ = std::min(from_, run.from);
  }
  for (const auto& [id, table] : earlier.tables) has_created_ |= earlier.is_copying(id) && !table.created.empty();
  bool has_tables = plan.resumes || applied_ != Csn{} || !plan.is_whole;
  plan.for_each_load([&](const TableLoad& load) {
    has_tables |= load.created.empty() && !load.source->is_of_extension;
    creates_ |= !load.created.empty();
    planned_.insert(load.in_trail->source_id);
    names_.insert(load.in_trail->name);
    if (!load.in_trail->inherits()) planned_.insert(load.source->ancestors.begin(), load.source->ancestors.end());
    for (const ColumnDefinition& column : load.in_trail->columns) {
      for (const TypeNode& type : column.shape) names_.insert({type.schema, type.name});
    }
  });
  const bool follows_ddl = pair.of_replicat.ddl.filter.asks_for_ddl() || pair.of_extract.ddl.filter.given;
  if (session.target().ddl() == nullptr || !has_tables || !(follows_ddl || has_created_)) return;
  pair.capture_through(source.snapshot().durable_at);
  if (!is_whole_) take_in_predecessors();
  survey();
  plan.for_each_load([&](const TableLoad& load) {
    const std::uint32_t id = load.in_trail->source_id;
    if (const auto left = vacated_.find(load.in_trail->name); left != vacated_.end()) {
      altered_.ids.insert(id);
      if (earlier.is_copying(left->second)) altered_.successors.insert(id);
    }
    if (altered_.ids.contains(id) && has_columns_already(load)) up_to_date_.insert(id);
  });
}

// A table that was dropped to make way for one that is copied is that table on the target.
// So is one of MySQL under an earlier name, though it had another id then.
void PendingDdl::take_in_predecessors() {
  std::vector<std::pair<ObjectName, ObjectName>> renames;
  for_each([&](const Transaction& /*transaction*/, const Ddl& ddl, TrailPosition /*position*/) {
    if (ddl.effect == DdlEffect::kDropTable && names_.contains(ddl.table.name)) planned_.insert(ddl.table.source_id);
    if (changes_id(ddl)) renames.emplace_back(ddl.from, ddl.to);
  });
  for (const auto& [from, to] : renames | std::views::reverse) {
    if (!planned_.contains(to.id) || !planned_.insert(from.id).second) continue;
    if (std::ranges::count(source_.tables(), from.id, [](const auto& table) { return table.definition->source_id; }) !=
        0)
      throw mistake(fmt::format("{} was called {} until lately, and another table has that name now",
                                to_string(to.name), to_string(from.name)),
                    "Name both with TABLE.");
  }
}

void PendingDdl::survey() {
  std::optional<Obstacle> latest_other;
  for_each([&](const Transaction& transaction, const Ddl& ddl, TrailPosition /*position*/) {
    const std::uint32_t table = ddl.table.source_id;
    if (brings_new_table(ddl)) born_.insert(table);
    if (!is_for_copy(ddl)) {
      if (is_whole_) return;
      latest_other = {transaction.csn, describe(ddl)};
      if (changes_what_rows_need(ddl)) obstacle_ = latest_other;
      return;
    }
    last_ = transaction.csn;
    altered_.all |= bears_on_any_rows(ddl);
    if (table != 0) {
      altered_.ids.insert(table);
      if (changes_id(ddl)) altered_.ids.insert(ddl.from.id);
      if (ddl.effect == DdlEffect::kDropTable) vacated_.try_emplace(ddl.table.name, table);
      if (ddl.effect == DdlEffect::kMove && ddl.object_type == "TABLE") vacated_.try_emplace(ddl.from.name, table);
      if (ddl.effect == DdlEffect::kRenameColumn) last_renames_[table] = transaction.csn;
    }
    if (latest_other) obstacle_ = latest_other;  // This statement may build on it.
  });
}

void PendingDdl::for_each(const Visitor& visit) const {
  using Event = trail::Reader::Event;
  const Snapshot& snapshot = source_.snapshot();
  trail::Reader reader{pair_.home.files(), pair_.trail, from_};
  for (Event event = reader.next(); event != Event::kDry; event = reader.next()) {
    if (event == Event::kBegin && reader.transaction().csn.lsn >= snapshot.durable_at) return;
    const Ddl* const ddl = event == Event::kObjectChange ? std::get_if<Ddl>(&reader.object_change()) : nullptr;
    if (ddl == nullptr || ddl->effect == DdlEffect::kWrittenByReplicat || ddl->effect == DdlEffect::kRewrite ||
        ddl->is_cascade())
      continue;
    const std::uint32_t table = ddl->table.source_id;
    if (!snapshot.shows(reader.transaction()) || target_has_had(table, reader.transaction())) continue;
    // What an interrupted run has created follows the source, also where the parameters ask for no DDL.
    const bool was_created = table == 0 ? is_whole_ && has_created_
                                        : earlier_.is_copying(table) && !earlier_.tables.at(table).created.empty();
    if (!ddl->unasked || pair_.of_replicat.ddl.filter.asks_for_ddl() || was_created)
      visit(reader.transaction(), *ddl, reader.position());
  }
}

bool PendingDdl::target_has_had(std::uint32_t table, const Transaction& transaction) const {
  const Loads::Run* const own = earlier_.run_of(table);
  const bool flows = own == nullptr || own->state == Loads::State::kFlowing;
  if (flows && transaction.csn <= applied_) return true;
  return std::ranges::any_of(earlier_.runs, [&](const auto& entry) {
    const Loads::Run& run = entry.second;
    const bool had_table = run.is_whole || &run == own || (!flows && run.state == Loads::State::kCopying);
    return had_table && !run.owes_ddl && run.snapshot.shows(transaction);
  });
}

bool PendingDdl::is_for_copy(const Ddl& ddl) const {
  const std::uint32_t table = ddl.table.source_id;
  return is_whole_ || planned_.contains(table) || earlier_.is_copying(table);
}

// It changes a column's type, or another table has or had the name of one that is copied. A table that the copy creates
// may need any other object.
bool PendingDdl::changes_what_rows_need(const Ddl& ddl) const {
  return (creates_ && ddl.table.source_id == 0) || names_.contains(ddl.object) ||
         (ddl.effect == DdlEffect::kMove && ddl.object_type == "SCHEMA") ||
         (ddl.effect == DdlEffect::kMove && names_.contains(ddl.from.name));
}

bool PendingDdl::has_columns_already(const TableLoad& load) const {
  const TableName& name = load.destinations.front().name;
  replicat::TableCatalog& tables = session_.target().tables();
  return std::ranges::equal(tables.shape_of(name).columns, load.in_trail->columns, {}, {}, &ColumnDefinition::name) &&
         tables.has_table(name) && tables.bind(*load.in_trail, name)->prints_as_source;
}

bool PendingDdl::can_be_applied(const Ddl& ddl, Csn csn, replicat::SideSession& side) const {
  const std::uint32_t id = ddl.table.source_id;
  if (id == 0) return true;
  if (brings_new_table(ddl) || (is_of_columns(ddl) && up_to_date_.contains(id))) return false;
  // In a dump from after a column was renamed, earlier statements would reach the wrong column.
  const bool is_from_later_dump = up_to_date_.contains(id) && applied_ == Csn{} && earlier_.run_of(id) == nullptr;
  if (is_from_later_dump && last_renames_.contains(id) && csn <= last_renames_.at(id)) return false;
  TableDefinition before = ddl.table;
  if (ddl.effect == DdlEffect::kMove && ddl.from.kind == ObjectName::Kind::kTable) before.name = ddl.from.name;
  const std::vector<replicat::Destination> destinations =
      replicat::destinations_of(session_.router().settings(), before);
  return std::ranges::any_of(destinations, [&](const replicat::Destination& destination) {
    if (!ddl.from.parked && !side.target().tables().has_table(destination.name)) return false;
    if (planned_.contains(id) || earlier_.is_copying(id)) return true;
    // The source has this table no longer. The target's may be its own.
    return !born_.contains(id) && (applied_ != Csn{} || !side.applier().feeders().has_rows(destination.name));
  });
}

// The session's checkpoint keeps a statement from being applied twice, if this is interrupted.
void PendingDdl::apply(const std::function<void()>& note_as_applied) const {
  Settings settings = pair_.of_replicat;
  for (const std::string_view sqlstate : kPassedOverErrors)
    settings.ddl.errors.push_back({std::string{sqlstate}, DdlErrorRule::Action::kIgnore});
  std::uint64_t settled_run = 0;
  for (const auto& [number, run] : earlier_.runs) {
    if (!run.owes_ddl && run.snapshot.next_xid != 0) settled_run = number;
  }
  const replicat::CheckpointKey own = pair_.key();
  DiscardFile discards{pair_.home.files(), load_discard_file(pair_), {.enabled = settings.replicat.discards.enabled}};
  Statistics unused;
  replicat::SideSession side{{pair_.home,
                              settings,
                              {own.group, fmt::format("{} ddl {}", own.trail_id, settled_run), own.table},
                              pair_.environment(source_),
                              pair_.trail,
                              discards,
                              unused}};
  log_info(Code::kLoad, "applying the DDL that the copied tables have not had yet");
  replicat::Applier& applier = side.applier();
  const Csn done = side.position();
  std::optional<Csn> open;
  std::optional<std::pair<Ddl, TrailPosition>> held;
  const auto apply_held = [&] {
    const auto statement = std::exchange(held, std::nullopt);
    try {
      if (statement) applier.add(statement->first, statement->second);
    } catch (const Error& error) {
      throw Error{error.code(), error.cause(),
                  "The table needs that before its rows. Change the target so that the statement can run there, or "
                  "add an EXCLUDE to the replicat's DDL. Then run INSTANTIATE again: it resumes."};
    }
  };
  const auto commit = [&] {
    if (!std::exchange(open, std::nullopt)) return;
    apply_held();
    applier.commit({});
    applier.flush();
  };
  for_each([&](const Transaction& transaction, const Ddl& ddl, TrailPosition position) {
    if (open != transaction.csn) commit();
    if (transaction.csn <= done || !is_for_copy(ddl) || ddl.effect == DdlEffect::kRespell) return;
    // Labels trade their names in several steps, which are passed over together or not at all.
    if (held && alters_type(held->first) && alters_type(ddl) && held->first.object == ddl.object) {
      held->first.statement += "; " + ddl.statement;
      return;
    }
    apply_held();
    if (!can_be_applied(ddl, transaction.csn, side)) return;
    if (!std::exchange(open, transaction.csn)) applier.begin(transaction);
    held.emplace(ddl, position).first.unasked = false;
  });
  commit();
  note_as_applied();
  side.target().remove_checkpoint();
}

}  // namespace redogate::admin
