#include "extract/run/extractor.h"

#include <fmt/core.h>

#include "common/base/activity.h"
#include "common/daemon/log.h"
#include "common/daemon/outage.h"
#include "common/daemon/patient_file_system.h"
#include "common/postgres/tables.h"
#include "extract/run/continuity.h"
#include "extract/run/recovery.h"
#include "extract/run/retention.h"
#include "extract/run/rewind.h"
#include "extract/run/send_commands.h"
#include "extract/sources/postgres_wal/log/open_source.h"
#include "extract/sources/postgres_wal/log/synchronous_standbys.h"
#include "extract/sources/postgres_wal/setup/table_checks.h"
#include "extract/sources/postgres_wal/wal/record_reader.h"

namespace redogate::extract {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kRecordsBetweenChores = 8192;

Checkpoint read_bound_checkpoint(const Daemon& daemon) {
  const Home& home = daemon.home();
  Checkpoint checkpoint = read_checkpoint(home.files(), home.checkpoint_file(daemon.group()));
  std::vector<TrailBinding> added = std::exchange(checkpoint.trails, {});
  for (const std::string& named : daemon.settings().extract.trails) {
    const auto found =
        std::ranges::find(added, home.resolve(named), [&](const auto& trail) { return home.resolve(trail.name); });
    if (found == added.end()) continue;
    checkpoint.trails.push_back(*found);
    added.erase(found);
  }
  if (!added.empty()) {
    throw Error{Code::kParameter,
                fmt::format("no EXTTRAIL names {}, the trail that was added to this extract", added.front().name),
                "Mend the parameter file, or run DELETE EXTTRAIL in rgsci."};
  }
  for (const std::string& named : daemon.settings().extract.trails) {
    if (std::ranges::count(checkpoint.trails, home.resolve(named),
                           [&](const auto& trail) { return home.resolve(trail.name); }) != 0)
      continue;
    throw Error{Code::kTrailMissing, fmt::format("{} has no trail {} yet", to_string(daemon.group()), named),
                fmt::format("Run ADD EXTTRAIL {}, EXTRACT {} in rgsci.", named, daemon.group().name)};
  }
  return checkpoint;
}

std::unique_ptr<ChunkStore> emptied(std::unique_ptr<ChunkStore> spill, FileSystem& files) {
  for (const Path& left_by_a_crash : spill->list_files()) files.remove(left_by_a_crash);
  return spill;
}

// One run from the checkpoints. A new timeline that forks before the position needs another.
class Extractor {
 public:
  enum class End { kStopped, kStartOver };

  Extractor(Daemon& daemon, FileSystem& files);
  End run();

 private:
  enum class Step { kGoOn, kFinished, kStartOver };

  Checkpoint with_startup() const;
  Step step();
  bool look_at_source();
  bool follow_timeline();
  bool read_some(Lsn end);
  void check_tables_once();
  void do_chores();
  void report_progress();
  void publish_tables_if_changed();
  void wait_for_news(LogSource::Wakeup wakeup);
  void wait_for_standbys();
  SourceServer* server_to_ask() { return source_->is_live() ? &server_ : nullptr; }

  Daemon& daemon_;
  FileSystem& files_;
  const ExtractSettings& settings_;
  const Checkpoint first_;
  Retention retention_;
  SourceServer server_;
  std::unique_ptr<LogSource> source_;
  SynchronousStandbys standbys_{server_};
  RecordReader reader_;
  TrailSet trails_;
  TrailRouter router_;
  std::unique_ptr<ChunkStore> spill_;
  BoundedRecovery saved_;
  Recovery recovery_;
  Capture capture_;
  Checkpointer checkpointer_;
  SendCommands commands_;
  Milestones milestones_;
  Outage outage_;
  std::optional<Outage> standby_outage_;

  std::uint32_t followed_timeline_ = 0;
  std::optional<Lsn> durable_end_;  // Nothing when the source must be asked again.
  std::optional<Lsn> goal_;         // Of --once.
  Timestamp asked_at_{};
  bool is_held_back_ = false;   // Synchronous standbys lack some of what is wanted.
  bool is_end_of_log_ = false;  // The source had no more than `durable_end_` when it was asked.
  bool caught_up_ = false;
  bool tables_checked_ = false;
  std::optional<std::uint64_t> published_version_;
  Instant next_publication_{};
  Instant next_age_check_;
};

Extractor::Extractor(Daemon& daemon, FileSystem& files)
    : daemon_{daemon},
      files_{files},
      settings_{daemon.settings().extract},
      first_{read_bound_checkpoint(daemon)},
      retention_{daemon.home(), daemon.settings()},
      server_{daemon.settings().database.login, "redogate-extract " + daemon.group().name, first_.source,
              daemon.stop()},
      source_{
          open_source(daemon.home(), daemon.settings(), server_, first_.first_timeline, first_.progress.read.point())},
      reader_{*source_, first_.source},
      trails_{files, daemon.home(), first_.trails},
      router_{settings_.tables, trails_.outputs(), environment_of(daemon.settings(), first_.source),
              daemon.reporter().statistics()},
      spill_{emptied(spill_store_of(files, daemon.home(), daemon.settings(), first_), files)},
      saved_{bounded_recovery_of(daemon.home(), daemon.settings(), first_)},
      recovery_{recover(first_, daemon.settings(), saved_, trails_)},
      capture_{{files,
                first_.source,
                daemon.settings(),
                *spill_,
                {settings_.cache.memory_bytes, settings_.cache.disk_bytes},
                router_,
                daemon.reporter().statistics()},
               std::move(recovery_.start).value()},
      checkpointer_{{files, daemon.home().checkpoint_file(daemon.group()), capture_, trails_, saved_,
                     daemon.settings().checkpoint_interval},
                    settings_.bounded_recovery,
                    with_startup(),
                    recovery_.br},
      commands_{{daemon, capture_, checkpointer_, trails_, server_to_ask()}},
      outage_{daemon},
      next_age_check_{steady_clock() + std::min(settings_.long_transactions.check_interval, Duration{5s})} {
  for (std::size_t trail = 0; trail < trails_.size(); ++trail) {
    trails_[trail].encrypt_with(settings_.master_key);
    if (trails_[trail].bytes_cut_back() == 0) continue;
    log_info(
        Code::kTrailCutBack,
        fmt::format("cut {} bytes of an unfinished transaction off the trail, which goes on at {}",
                    trails_[trail].bytes_cut_back(), trail::describe(trails_.path(trail), trails_[trail].flush().end)));
  }
  // Until it is replaced, INFO would count on it for the oldest log needed.
  if (recovery_.br_is_unusable) checkpointer_.schedule_br(wall_clock());
  if (capture_.filter().is_set()) log_warning(Code::kRepositioned, "as told, skipping " + to_string(capture_.filter()));
  const Lsn from = recovery_.read_from.lsn;
  reader_.seek(from, from == capture_.position().end ? capture_.position().last_record : Lsn{});
  for (const ReadPosition& seen : {capture_.position(), first_.progress.read}) {
    if (seen.last_record >= from) milestones_.expect(seen.last_record, seen.last_crc);
  }
  if (const Lsn last = trails_.flush().lsn; last >= first_.progress.read.end) milestones_.expect(last, {});
}

Checkpoint Extractor::with_startup() const {
  Checkpoint checkpoint = first_;
  checkpoint.startup = recovery_.read_from;
  return checkpoint;
}

Extractor::End Extractor::run() {
  try {
    for (Step outcome = Step::kGoOn; outcome != Step::kFinished && !daemon_.stop().raised();) {
      outcome = step();
      if (outcome == Step::kStartOver) return End::kStartOver;
    }
  } catch (const StoppedMidway&) {
    throw;
  } catch (const StopRequested&) {
    durable_end_.reset();
  } catch (const Error& error) {
    if (error.code() == Code::kDiskFull || error.code() == Code::kFileAccess) throw;
    trails_.flush();  // What committed before the trouble is good.
    if (error.code() != Code::kWalMissing || recovery_.br_problem.empty() || !checkpointer_.is_rereading()) throw;
    const std::string both = recovery_.br_problem + ", and normal recovery cannot go on: ";
    if (!recovery_.br_remedy) throw Error{error.code(), both + error.what(), ""};
    throw Error{error.code(), both + std::string{error.cause()},
                fmt::format("Try the BR checkpoint first, which may be whole. {} Failing that, the log is needed. {}",
                            *recovery_.br_remedy, error.next_step())};
  }
  checkpointer_.take_now(Checkpointer::Kind::kWithBr);
  publish_tables_if_changed();
  report_progress();
  try {
    if (server_.is_connected()) retention_.tend(server_, checkpointer_.oldest_log_needed().lsn);
  } catch (const Error& error) {
    if (error.code() != Code::kConnectionLost) throw;  // The next run moves the slot.
  }
  return End::kStopped;
}

Extractor::Step Extractor::step() {
  try {
    if ((!durable_end_ || commands_.wants_fresh_look()) && !look_at_source()) return Step::kStartOver;
    const Lsn before = reader_.position();
    const bool has_more = read_some(*durable_end_);
    caught_up_ = !has_more && is_end_of_log_;
    trails_.flush();
    commands_.end_look(caught_up_);
    outage_.end();
    if (standby_outage_ && !(is_held_back_ && standbys_.are_overdue())) {
      standby_outage_->end();
      standby_outage_.reset();
    }
    daemon_.report_running();
    if (caught_up_ && source_->is_live()) capture_.note_idle(asked_at_);
    do_chores();
    retention_.tend(server_, checkpointer_.oldest_log_needed().lsn);
    if (has_more) return Step::kGoOn;
    server_.check_settings();
    if (goal_ && !is_held_back_) return Step::kFinished;
    durable_end_.reset();
    if (reader_.position() == before && !commands_.wants_fresh_look())
      is_held_back_ ? wait_for_standbys() : wait_for_news(source_->wakeup());
  } catch (const Error& error) {
    if (error.code() != Code::kConnectionLost && error.code() != Code::kWalIncomplete) throw;
    durable_end_.reset();
    caught_up_ = false;
    standby_outage_.reset();
    reader_.forget_read_ahead();
    trails_.flush();
    commands_.end_look(false);
    do_chores();
    outage_.wait(error, daemon_.requests_fd());
  }
  return Step::kGoOn;
}

// Finds how far the log may be read. False as follow_timeline() is.
bool Extractor::look_at_source() {
  const ActivityScope scope{Activity::kAskSource};
  commands_.begin_look();
  asked_at_ = wall_clock();
  const Lsn end = source_->poll(reader_.position());
  if (!follow_timeline()) return false;
  Lsn confirmed = end;
  if (source_->is_live()) {
    capture_.note_server_start(server_.started());
    check_not_shorter(end, std::max({capture_.position().last_record, checkpointer_.durable().progress.read.last_record,
                                     trails_.flush().lsn}));
    confirmed = standbys_.confirmed_part(end);
  }
  retention_.tend(server_, checkpointer_.oldest_log_needed().lsn);
  check_tables_once();
  if (daemon_.once()) goal_ = std::min(goal_.value_or(end), end);
  is_held_back_ = confirmed < goal_.value_or(end);
  durable_end_ = std::min(confirmed, goal_.value_or(end));
  is_end_of_log_ = durable_end_ == end;
  return true;
}

// False if capture has to start over, from a checkpoint that is then on the new history.
bool Extractor::follow_timeline() {
  const TimelineHistory& history = source_->history();
  if (history.current() == followed_timeline_) return true;
  checkpointer_.wait();
  for (std::size_t trail = 0; trail < trails_.size(); ++trail)
    check_trail_is_part_of(history, files_, trails_.path(trail), trails_[trail].flush().last_commit);
  if (const auto fork = find_fork(history, checkpointer_.durable().progress.read)) {
    const Checkpoint at_fork = rewound(checkpointer_.durable(), *fork);
    rewind_bounded_recovery(saved_, *fork, at_fork.describe(at_fork.restart));
    write_checkpoint(files_, daemon_.home().checkpoint_file(daemon_.group()), at_fork);
    return false;
  }
  if (find_fork(history, capture_.position())) return false;
  if (const std::uint32_t timeline = capture_.position().timeline; timeline != history.current()) {
    log_info(Code::kTimeline, fmt::format("following the source to timeline {}; it left timeline {} at LSN {}",
                                          history.current(), timeline, to_string(*history.end_of(timeline))));
  }
  reader_.forget_read_ahead();
  followed_timeline_ = history.current();
  return true;
}

// False once there is no more below `end`.
bool Extractor::read_some(Lsn end) {
  const TimelineHistory& history = source_->history();
  const bool on_last_timeline = history.timeline_at(reader_.position()) == history.current();
  std::uint64_t count = 0;
  for (; count < kRecordsBetweenChores; ++count) {
    const Record* record = reader_.next(end);
    if (record == nullptr) break;
    milestones_.check(*record);
    if (record->lsn < capture_.position().end) continue;
    try {
      capture_.take(*record, on_last_timeline ? followed_timeline_ : history.timeline_at(record->lsn),
                    reader_.position());
    } catch (const Malformed& malformed) {
      throw reader_.damage(record->lsn, malformed.what());
    }
  }
  count_work(Activity::kDecode, count);
  return count == kRecordsBetweenChores;
}

void Extractor::check_tables_once() {
  if (std::exchange(tables_checked_, true)) return;
  const auto is_known = [&](const TableName& name) {
    return daemon_.reporter().statistics().during(Period::kTotal).contains({name, name}) ||
           server_to_ask() == nullptr || postgres::has_table(server_.connection(), name);
  };
  const Findings findings = check_tables_at_start(capture_.dictionary(), settings_.tables, is_known);
  for (const std::string& warning : findings.warnings) log_warning(Code::kSourceWarning, warning);
  if (!findings.errors.empty()) throw Error{Code::kParameter, findings.errors.front(), ""};
}

void Extractor::report_progress() {
  const CacheStatistics cache = capture_.open_transactions().statistics();
  const Lsn position = capture_.position().end;
  daemon_.report_progress({first_.describe(capture_.position().point()),
                           caught_up_ ? Duration{} : std::max(wall_clock() - capture_.source_time(), Duration{1}),
                           cache.transactions, cache.spill_bytes,
                           position - std::min(checkpointer_.oldest_log_needed().lsn, position)});
}

void Extractor::publish_tables_if_changed() {
  if (std::exchange(published_version_, capture_.dictionary().version()) == capture_.dictionary().version()) return;
  const Instant began = steady_clock();
  for (std::size_t trail = 0; trail < trails_.size(); ++trail) {
    publish_trail_tables(daemon_.home(), daemon_.settings(), first_.source, trail, trails_[trail].identity().trail_id,
                         capture_.captured_tables());
  }
  next_publication_ = steady_clock() + 100 * (steady_clock() - began);  // However many tables, and however much DDL.
}

void Extractor::do_chores() {
  daemon_.serve_requests([&](params::Scanner& in, const Request& request) { commands_.serve(in, request); });
  checkpointer_.tend();
  if (daemon_.progress_is_due()) {
    report_progress();
  }
  const Instant now = steady_clock();
  if (now >= next_publication_) publish_tables_if_changed();
  if (now >= next_age_check_) {
    next_age_check_ = now + settings_.long_transactions.check_interval;
    warn_of_long_transactions(capture_, checkpointer_, server_to_ask(), settings_.long_transactions.age);
  }
}

void Extractor::wait_for_standbys() {
  if (!standbys_.are_overdue()) return wait_for_news({-1, standbys_.pause()});
  if (!standby_outage_) standby_outage_.emplace(daemon_);
  standby_outage_->wait(standbys_.problem(), daemon_.requests_fd());
}

void Extractor::wait_for_news(LogSource::Wakeup wakeup) {
  const ActivityScope scope{Activity::kWaitForLog};
  wait_until_readable(
      {wakeup.fd, daemon_.stop().fd(), daemon_.requests_fd(), checkpointer_.fd()},
      std::min({wakeup.timeout, checkpointer_.time_until_due(), daemon_.settings().idle_delay, Duration{1s}}));
}

}  // namespace

void run_capture(Daemon& daemon) {
  const auto files = patient_file_system(daemon);
  while (std::make_unique<Extractor>(daemon, *files)->run() == Extractor::End::kStartOver) {
    log_info(Code::kTimeline, "the source's new timeline forks before the last record read; going back to the fork");
  }
}

}  // namespace redogate::extract
