#include "admin/migration/first_copy.h"

#include <fmt/core.h>

#include <thread>

#include "admin/migration/earlier_rows.h"
#include "admin/migration/pending_ddl.h"
#include "common/daemon/control_socket.h"
#include "common/daemon/group_lock.h"
#include "common/daemon/log.h"
#include "extract/run/extract_group.h"
#include "replicat/feeds/feed_tables.h"
#include "replicat/loads/lifted_checks.h"

namespace redogate::admin {
namespace {

using namespace std::chrono_literals;
using replicat::Loads;

constexpr int kMostSnapshots = 10;

class FirstCopy {
 public:
  FirstCopy(const Pairing& pair, const CopyOptions& options, const CopyListener& listener)
      : pair_{pair},
        options_{options},
        listener_{listener},
        target_{pair.open_target()},
        source_{pair.open_source()},
        session_{pair, *source_, 0, rows_} {}

  CopyResult run(Instant began) {
    if (options_.tables.empty()) keep_replicat_stopped();
    earlier_ = Loads::read(*target_, pair_.key());
    number_ = earlier_.runs.empty() ? 1 : earlier_.runs.rbegin()->first + 1;
    replicat::restore_lifted_checks(session_.side());
    take_snapshot();
    session_.applier().feeders().note_maps(target_->read_checkpoint().value() != Csn{});
    catch_schema_up();
    SchemaBuilder schema{*plan_, *source_, session_};
    empty_tables();
    schema.create_tables(session_);
    const std::size_t threads = target_->parallel_writers() != nullptr ? options_.threads : 1;
    const auto note_copied = [&](const LoadUnit& unit, replicat::Target& target) {
      for (const replicat::Route& route : unit.existing) replicat::ask_for_complete_refresh(target, route.table->name);
      target.notes().write(pair_.key().scope(), notes_of(unit, true));
    };
    std::vector<TableName> filled;
    for (const LoadUnit& unit : plan_->units) {
      for (const TableLoad& load : unit.tables) {
        clear_users_rows(load, session_);
        for (const replicat::Destination& destination : load.destinations) filled.push_back(destination.name);
      }
    }
    Counts counts;
    replicat::with_checks_lifted(session_.side(), filled, [&] {
      counts = copy_in_parallel(pair_, *source_, *plan_, schema, threads, note_copied, listener_.on_progress);
    });
    copy_other_objects();
    schema.finish(session_);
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

  Csn applied() const { return target_->read_checkpoint().value(); }

  void plan_with(const AlteredTables& altered) {
    plan_.emplace(pair_, *source_, earlier_, options_.tables, session_.router(), session_.target(), altered);
    if (plan_->units.empty() && !plan_->resumes) throw no_table_error();
  }

  // Only a standby can be behind that.
  Lsn position_that_copy_must_hold() const {
    const Lsn passed = applied().lsn;
    if (pair_.far_extract != nullptr) return passed;
    return std::max(passed, extract::inspect_extract(pair_.home, pair_.extract_group.name).captures_from);
  }

  // A standby cannot read them, which must show before any table is emptied.
  void check_unlogged_tables_are_readable() const {
    for (const LoadUnit& unit : plan_->units) {
      const auto is_in_doubt = [](const TableLoad& load) {
        return load.source->is_unlogged && !load.source->obstacle.empty();
      };
      if (std::ranges::any_of(unit.tables, is_in_doubt)) check_is_readable(unit, *source_->open_reader());
    }
  }

  void make_plan() {
    pending_.reset();
    plan_.reset();
    const Lsn passed = position_that_copy_must_hold();
    source_->take();
    if (source_->snapshot().durable_at < passed) {
      throw Error{Code::kLoad,
                  fmt::format("the source is at LSN {}, and the trail cannot bring what committed from there to {}",
                              to_string(source_->snapshot().durable_at), to_string(passed)),
                  "If SOURCEDB is a standby, let it catch up, and run this again."};
    }
    plan_with({});
    check_unlogged_tables_are_readable();
    pending_.emplace(pair_, *source_, earlier_, *plan_, applied(), session_);
    if (!pending_->is_empty()) plan_with(pending_->altered());
    bind_plan(pending_->altered());
  }

  void bind_plan(const AlteredTables& altered) {
    plan_->bind(session_.router(), session_.target(), altered);
    session_.applier().origins().begin({.csn = {}, .commit_time = wall_clock()});
    for (const LoadUnit& unit : plan_->units) check_no_other_rows_are_lost(unit, empties(unit), session_);
  }

  // False if it stops before that.
  bool wait_for_replicat(Csn csn) const {
    for (Instant next_word = steady_clock() + 2s; applied() < csn; std::this_thread::sleep_for(20ms)) {
      if (!replicat_runs()) return applied() >= csn;
      if (steady_clock() < next_word) continue;
      next_word = steady_clock() + 30s;
      listener_.on_warning(
          fmt::format("waiting for {} to apply the DDL up to CSN {}", to_string(pair_.replicat_group), to_string(csn)));
    }
    return true;
  }

  void pass_obstacle() const {
    const std::optional<PendingDdl::Obstacle>& obstacle = pending_->obstacle();
    if (!obstacle || wait_for_replicat(obstacle->csn)) return;
    throw Error{
        Code::kLoad,
        fmt::format("{} is not running, and has yet to apply {}, at CSN {}, which must come before this copy",
                    to_string(pair_.replicat_group), obstacle->description, to_string(obstacle->csn)),
        fmt::format("Run START {}, and then this again. If it stops at a row of the table to be copied, add "
                    "REPERROR (DEFAULT, DISCARD) to that MAP for the time being. Or name that table too, or copy all.",
                    pair_.replicat_group.name)};
  }

  // While a failure still leaves the tables flowing.
  void prepare_reload() {
    if (pending_->last() != Csn{} && replicat_runs()) {
      wait_for_replicat(pending_->last());
      make_plan();
    }
    pass_obstacle();
    const std::unique_ptr<extract::TableReader> reader = source_->open_reader();
    for (const LoadUnit& unit : plan_->units) check_is_readable(unit, *reader);
  }

  bool empties(const LoadUnit& unit) const {
    return options_.replaces || std::ranges::any_of(unit.tables, &TableLoad::is_resumed);
  }

  // The snapshot must show all that the replicat has applied to these tables, and all that the extract has passed over.
  void take_snapshot() {
    make_plan();
    if (!plan_->is_whole && !plan_->resumes) prepare_reload();
    run_.is_whole = plan_->is_whole;
    run_.from = applied();
    std::set<std::uint32_t> noted;
    while (noted != plan_->ids()) {
      noted = plan_->ids();
      check_tables_are_empty();
      write_plan();
      tell_replicat();
      run_.from = applied();
      if (run_.from == Csn{} && options_.tables.empty()) break;
      source_->wait_for_open_transactions(listener_.on_warning);
      make_plan();
    }
    source_->note_copy(pair_.home, pair_.extract_group.name);
    run_.snapshot = source_->snapshot();
    run_.owes_ddl = !pending_->is_empty();
    write_plan();
  }

  // The replicat waits at each DDL statement until it hears of the snapshot, so the two apply theirs in order.
  void catch_schema_up() {
    if (pending_->obstacle()) {
      tell_replicat();
      pass_obstacle();
    }
    if (run_.owes_ddl) {
      empty_tables();
      pending_->apply([&] {
        plan_with(pending_->altered());
        run_.owes_ddl = false;
        write_plan();
      });
      bind_plan({});
      check_tables_are_empty();  // Some may have had other names.
    }
    tell_replicat();
  }

  bool copies_large_objects() const {
    const auto noted = earlier_.tables.find(replicat::kLargeObjectsId);
    if (!plan_->is_whole || pair_.of_replicat.large_objects == false || target_->large_objects() == nullptr ||
        (plan_->resumes && noted != earlier_.tables.end() && noted->second.is_copied))
      return false;
    const LargeObjectShare share = source_->large_objects();
    if (share != LargeObjectShare::kUnknown) return share == LargeObjectShare::kAll;
    throw mistake("the source has large objects, and both captured tables and others may refer to them",
                  "Add GETLARGEOBJECTS to the extract to take all of them, or IGNORELARGEOBJECTS to take none.");
  }

  void check_tables_are_empty() {
    if (options_.replaces || target_->events() != nullptr) return;
    for (const LoadUnit& unit : plan_->units) {
      if (!std::ranges::all_of(unit.tables, &TableLoad::is_resumed)) check_has_no_rows(unit, session_);
    }
    if (copies_large_objects() && pair_.of_extract.large_objects == true && !plan_->resumes &&
        !target_->expect_sql().query("SELECT 1 FROM pg_catalog.pg_largeobject_metadata LIMIT 1").empty())
      throw has_rows_error("pg_largeobject");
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
    replicat::Notes notes = Loads::notes_of(number_, run_);
    for (const LoadUnit& unit : plan_->units) notes.merge(notes_of(unit, false));
    // One that the source has dropped gets its DDL under this snapshot too.
    if (run_.snapshot.next_xid != 0) {
      for (const std::uint32_t id : pending_->altered().ids)
        notes.insert(Loads::note_of(id, Loads::Table{number_, true}));
    }
    if (copies_large_objects()) notes.insert(Loads::note_of(replicat::kLargeObjectsId, Loads::Table{number_}));
    target_->notes().write(pair_.key().scope(), notes);
  }

  void empty_tables() {
    for (const LoadUnit& unit : plan_->units) {
      if (empties(unit)) empty_existing_tables(unit, session_);
    }
  }

  void copy_other_objects() {
    std::optional<std::set<std::uint32_t>> owners;
    if (!plan_->is_whole) {
      owners.emplace();
      plan_->for_each_load([&](const TableLoad& load) {
        owners->insert(load.in_trail->source_id);
        owners->insert(load.source->ancestors.begin(), load.source->ancestors.end());
      });
    }
    session_.copy([&](ChangeSink& sink) {
      for (const SequenceValue& sequence : source_->sequences(owners)) sink.append(sequence);
    });
    if (!copies_large_objects()) return;
    session_.transact([&] {
      if (pair_.of_extract.large_objects == true) return session_.target().large_objects()->remove_large_objects();
      session_.applier().large_objects().prepare_for_copy(options_.replaces);
    });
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
      notes.merge(Loads::notes_of(number, run));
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
  std::optional<GroupLock> replicat_lock_;  // Held so that it cannot start.
  std::unique_ptr<replicat::Target> target_;
  std::unique_ptr<extract::SourceSnapshot> source_;
  std::atomic<std::uint64_t> rows_ = 0;
  LoadSession session_;
  Loads earlier_;
  std::uint64_t number_ = 0;  // Of this run.
  Loads::Run run_;
  std::optional<LoadPlan> plan_;
  std::optional<PendingDdl> pending_;
};

}  // namespace

std::string to_string(const CopyResult& result) {
  return fmt::format("{} {} table(s) with {} row(s) in {}.", result.was_resumed ? "Resumed, and copied" : "Copied",
                     result.tables, result.rows, format_duration(result.taken));
}

CopyResult make_first_copy(const Pairing& pair, const CopyOptions& options, const CopyListener& listener) {
  // One copy at a time. By this lock the replicat also tells a copy that is under way from one that has failed.
  const GroupLock lock{pair.home, {GroupKind::kReplicat, replicat::name_of_load(pair.replicat_group.name)}};
  const Instant began = steady_clock();
  for (int snapshots = 1;; ++snapshots) {
    try {
      return FirstCopy{pair, options, listener}.run(began);
    } catch (const SourceAltered& altered) {
      if (snapshots == kMostSnapshots) throw;
      listener.on_warning(fmt::format("{}, so the copy goes on under a new snapshot", altered.cause()));
    }
  }
}

}  // namespace redogate::admin
