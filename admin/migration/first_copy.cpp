#include "admin/migration/first_copy.h"

#include <fmt/core.h>

#include "common/daemon/control_socket.h"
#include "common/daemon/group_lock.h"
#include "common/daemon/log.h"
#include "replicat/feeds/feed_tables.h"

namespace redogate::admin {
namespace {

using replicat::Loads;

class FirstCopy {
 public:
  FirstCopy(const Pairing& pair, const CopyOptions& options, const CopyListener& listener)
      : pair_{pair},
        options_{options},
        listener_{listener},
        copy_lock_{pair.home, {GroupKind::kReplicat, pair.replicat_group.name + "-load"}},
        target_{pair.open_target()},
        source_{pair.open_source()},
        session_{pair, *source_, 0, rows_} {}

  CopyResult run() {
    const Instant began = steady_clock();
    if (options_.tables.empty()) keep_replicat_stopped();
    earlier_ = Loads::read(*target_, pair_.key());
    number_ = earlier_.runs.empty() ? 1 : earlier_.runs.rbegin()->first + 1;
    take_snapshot();
    session_.applier().feeders().note_maps(target_->read_checkpoint().value() != Csn{});
    SchemaBuilder schema{*plan_, *source_, session_.router()};
    empty_existing_tables();
    schema.create_tables(session_);
    const std::size_t threads = target_->parallel_writers() != nullptr ? options_.threads : 1;
    const auto note_copied = [&](const LoadUnit& unit, replicat::Target& target) {
      for (const replicat::Route& route : unit.existing) replicat::ask_for_complete_refresh(target, route.table->name);
      target.notes().write(pair_.key().scope(), notes_of(unit, true));
    };
    const Counts counts =
        copy_in_parallel(pair_, *source_, *plan_, schema, threads, note_copied, listener_.on_progress);
    copy_other_objects();
    schema.create_foreign_keys(session_);
    session_.target().remove_checkpoint();
    hand_over_to_replicat();
    return record_result(schema.omissions(), counts, began);
  }

 private:
  bool replicat_runs() const { return !replicat_lock_ && GroupLock::holder(pair_.home, pair_.replicat_group.name); }

  void keep_replicat_stopped() {
    if (replicat_runs()) {
      throw mistake(fmt::format("{} is running", to_string(pair_.replicat_group)),
                    "Stop it for a load of all tables; or name some with TABLE, and the others keep flowing.");
    }
    replicat_lock_.emplace(pair_.home, pair_.replicat_group);
    replicat::Checkpoint latest = replicat::read_checkpoint(pair_.home, pair_.replicat_group.name);
    latest.trail_id = pair_.checkpoint.trail_id;  // So that DELETE finds what is noted in the target.
    replicat::write_checkpoint(pair_.home, pair_.replicat_group.name, latest);
  }

  void tell_replicat() const {
    if (replicat_runs()) send_request(pair_.home, pair_.replicat_group, "REREADLOADS", std::chrono::hours{24});
  }

  void make_plan() {
    plan_.reset();
    source_->take();
    plan_.emplace(pair_, *source_, earlier_, options_.tables, session_.router(), session_.target());
    if (plan_->units.empty() && !plan_->resumes) throw no_table_error();
    check_no_other_rows_are_lost();
  }

  void check_no_other_rows_are_lost() {
    replicat::Applier& applier = session_.applier();
    applier.origins().begin({.csn = {}, .commit_time = wall_clock()});
    for (const LoadUnit& unit : plan_->units) {
      for (const TableLoad& load : unit.tables) {
        for (const replicat::Destination& destination : load.destinations)
          applier.origins().refuse_onto_itself(*load.source->definition, destination.name);
      }
      for (const replicat::Route& route : unit.existing) {
        if (target_->events() != nullptr || !empties(unit)) continue;
        // Rows from this replicat's other tables are in the same unit, and are copied again.
        for (const replicat::Feeders::Other& other : applier.feeders().others(replicat::Flow::of(route))) {
          if (other.is_of_this_replicat || !applier.feeders().has_rows(route.table->name)) continue;
          throw Error{Code::kSharedTable,
                      fmt::format("emptying {} would also remove the rows that came from {}",
                                  to_string(route.table->name), other.description),
                      "Delete this source's rows there, and load them with SOURCEISTABLE and SPECIALRUN." +
                          how_to_forget(other)};
        }
      }
    }
  }

  bool empties(const LoadUnit& unit) const {
    return options_.replaces || std::ranges::any_of(unit.tables, &TableLoad::is_resumed);
  }

  // The snapshot must show all that the replicat has applied to these tables, and all that the extract has passed over.
  void take_snapshot() {
    make_plan();
    // If an interrupted run has made the types and schemas, its snapshot stays the one that decides about their DDL.
    const bool has_begun = std::ranges::any_of(earlier_.tables, [&](const auto& entry) {
      return entry.second.is_copied && earlier_.runs.at(entry.second.run).state == Loads::State::kCopying;
    });
    run_.is_whole = plan_->is_whole && !has_begun;
    std::set<std::uint32_t> noted;
    while (noted != plan_->ids()) {
      noted = plan_->ids();
      check_tables_are_empty();
      write_plan();
      tell_replicat();
      run_.from = target_->read_checkpoint().value();
      if (run_.from == Csn{} && options_.tables.empty()) break;
      source_->wait_for_open_transactions(listener_.on_warning);
      make_plan();
    }
    run_.snapshot = source_->snapshot();
    write_plan();
  }

  bool copies_large_objects() const {
    const auto noted = earlier_.tables.find(replicat::kLargeObjectsId);
    return plan_->is_whole && pair_.of_extract.large_objects == true && pair_.of_replicat.large_objects != false &&
           target_->large_objects() != nullptr &&
           (!plan_->resumes || noted == earlier_.tables.end() || !noted->second.is_copied);
  }

  void check_tables_are_empty() {
    if (options_.replaces || target_->events() != nullptr) return;
    const auto refuse_rows_in = [&](const std::string& sql_name, const std::string& name) {
      if (!target_->expect_sql().query("SELECT 1 FROM " + sql_name + " LIMIT 1").empty())
        throw Error{Code::kLoad, fmt::format("target table {} has rows", name),
                    "Add REPLACE to the command to have them all removed. If replicats share the table, load it once "
                    "for all of them, with SOURCEISTABLE and SPECIALRUN."};
    };
    for (const LoadUnit& unit : plan_->units) {
      if (std::ranges::all_of(unit.tables, &TableLoad::is_resumed)) continue;
      for (const replicat::Route& route : unit.existing)
        refuse_rows_in(route.table->sql_name, to_string(route.table->name));
    }
    if (copies_large_objects() && !plan_->resumes)
      refuse_rows_in("pg_catalog.pg_largeobject_metadata", "pg_largeobject");
  }

  replicat::Notes notes_of(const LoadUnit& unit, bool is_copied) const {
    replicat::Notes notes;
    for (const TableLoad& load : unit.tables) {
      notes.insert(Loads::note_of(load.in_trail->source_id, Loads::Table{number_, is_copied, load.created}));
      if (load.in_trail->inherits()) continue;
      for (const std::uint32_t above : load.source->ancestors)
        notes.insert(Loads::note_of(above, Loads::Table{number_, is_copied}));  // For their DDL.
    }
    return notes;
  }

  void write_plan() {
    replicat::Notes notes{Loads::note_of(number_, run_)};
    for (const LoadUnit& unit : plan_->units) notes.merge(notes_of(unit, false));
    if (copies_large_objects()) notes.insert(Loads::note_of(replicat::kLargeObjectsId, Loads::Table{number_}));
    target_->notes().write(pair_.key().scope(), notes);
  }

  void empty_existing_tables() {
    for (const LoadUnit& unit : plan_->units) {
      std::vector<replicat::TargetTable*> tables;
      for (const replicat::Route& route : unit.existing) {
        if (target_->events() != nullptr && !route.toggles.truncates) continue;
        if (empties(unit)) tables.push_back(route.table.get());
      }
      if (tables.empty()) continue;
      session_.transact([&] {
        replicat::empty_tables(session_.target(), tables);
        for (const replicat::TargetTable* table : tables) session_.applier().feeders().note_emptied(table->name);
      });
    }
  }

  void copy_other_objects() {
    const std::set<std::uint32_t> ids = plan_->ids();
    session_.copy([&](ChangeSink& sink) {
      for (const SequenceValue& sequence : source_->sequences()) {
        if (plan_->is_whole || plan_->resumes || ids.contains(sequence.owner.source_id)) sink.append(sequence);
      }
    });
    if (!copies_large_objects()) return;
    session_.transact([&] { session_.target().large_objects()->remove_large_objects(); });
    session_.copy([&](ChangeSink& sink) { source_->open_reader()->read_large_objects(sink); });
    target_->notes().write(pair_.key().scope(),
                           {Loads::note_of(replicat::kLargeObjectsId, Loads::Table{number_, true})});
  }

  void hand_over_to_replicat() {
    replicat::Notes notes;
    earlier_.runs[number_] = run_;
    for (auto& [number, run] : earlier_.runs) {
      if (run.state != Loads::State::kCopying) continue;
      const bool is_in_use = number == number_ || run.snapshot.next_xid != 0;
      run.state = is_in_use ? Loads::State::kCopied : Loads::State::kFlowing;
      notes.insert(Loads::note_of(number, run));
    }
    target_->notes().write(pair_.key().scope(), notes);
    tell_replicat();
  }

  CopyResult record_result(const std::vector<std::string>& omissions, const Counts& counts, Instant began) const {
    CopyResult result{
        .was_resumed = plan_->resumes,
        .tables = plan_->ids().size(),
        .rows = counts.operations(),
        .rows_set_aside = counts[Counter::kDiscards] + counts[Counter::kExceptions] + counts[Counter::kErrorsIgnored],
        .omissions = omissions,
        .taken = std::chrono::duration_cast<Duration>(steady_clock() - began),
        .replicat_runs = replicat_runs()};
    for (const std::string& omission : omissions) log_warning(Code::kDdlOmitted, omission);
    log_info(Code::kLoad, to_string(result));
    return result;
  }

  const Pairing& pair_;
  const CopyOptions& options_;
  const CopyListener& listener_;
  GroupLock copy_lock_;                     // One first copy at a time.
  std::optional<GroupLock> replicat_lock_;  // Held so that it cannot start.
  std::unique_ptr<replicat::Target> target_;
  std::unique_ptr<extract::SourceSnapshot> source_;
  std::atomic<std::uint64_t> rows_ = 0;
  LoadSession session_;
  Loads earlier_;
  std::uint64_t number_ = 0;  // Of this run.
  Loads::Run run_;
  std::optional<LoadPlan> plan_;
};

}  // namespace

std::string to_string(const CopyResult& result) {
  return fmt::format("{} {} table(s) with {} row(s) in {}.", result.was_resumed ? "Resumed, and copied" : "Copied",
                     result.tables, result.rows, format_duration(result.taken));
}

CopyResult make_first_copy(const Pairing& pair, const CopyOptions& options, const CopyListener& listener) {
  return FirstCopy{pair, options, listener}.run();
}

}  // namespace redogate::admin
