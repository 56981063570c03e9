#include "replicat/run/replicat.h"

#include <fmt/core.h>

#include "common/base/activity.h"
#include "common/daemon/log.h"
#include "common/daemon/outage.h"
#include "common/daemon/published_tables.h"
#include "common/trail/reader.h"
#include "replicat/apply/applier.h"
#include "replicat/run/checkpoint.h"
#include "replicat/run/collision_requests.h"
#include "replicat/run/map_checks.h"
#include "replicat/targets/open_target.h"

namespace redogate::replicat {
namespace {

using namespace std::chrono_literals;
using Event = trail::Reader::Event;

constexpr int kEventsBetweenChores = 1024;
constexpr Duration kSyncDelayWhenDry = 400ms;

bool is_passing(const Error& error) {
  return error.code() == Code::kConnectionLost || error.code() == Code::kTargetBusy || error.code() == Code::kDiskFull;
}

Path discard_path(const Daemon& daemon) {
  const std::string& named = daemon.settings().replicat.discards.path;
  return named.empty() ? daemon.home().discard_file(daemon.group().name) : daemon.home().resolve(named);
}

class Replicat {
 public:
  explicit Replicat(Daemon& daemon);
  void run();

 private:
  // All that is begun afresh with each connection to the target.
  struct Session {
    std::unique_ptr<Target> target;
    std::optional<Applier> applier{};
    std::optional<trail::Reader> reader{};
  };

  void wait_out(const Error& problem);
  void connect();
  void check_tables(Target& target, Csn start);
  void apply_until_done();
  bool take_events();
  Event next_event();
  void begin(const Transaction& transaction);
  void do_chores();
  void make_durable();
  void report_progress();
  void note_unfinished_trail();
  void serve(params::Scanner& in, const Request& request);
  void answer_log_end(bool at_end);

  Daemon& daemon_;
  const Home& home_;
  const std::string& group_;
  Checkpoint checkpoint_;
  const Path trail_;
  DiscardFile discards_;
  Alarm discard_alarm_;
  CollisionSwitches switches_;
  DirectoryWatch watch_;
  Outage outage_;
  std::optional<Csn> goal_;  // Of --once.
  std::optional<Session> session_;

  bool dry_ = false;
  bool tables_checked_ = false;
  bool skipping_ = false;  // The transaction in hand comes before the operator's starting point.
  std::uint64_t skipped_ = 0;
  Timestamp reading_at_{};  // The commit time of the oldest transaction that is read and not applied.
  std::optional<Instant> not_durable_since_;
  std::vector<Request> asking_for_log_end_;
};

Replicat::Replicat(Daemon& daemon)
    : daemon_{daemon},
      home_{daemon.home()},
      group_{daemon.settings().group},
      checkpoint_{read_checkpoint(home_, group_)},
      trail_{home_.resolve(checkpoint_.trail)},
      discards_{home_.files(), discard_path(daemon), daemon.settings().replicat.discards},
      discard_alarm_{daemon.settings().replicat.discards.rollovers},
      watch_{trail_.parent_path()},
      outage_{daemon} {}

void Replicat::run() {
  const Doing doing{Activity::kPrepare};
  while (!identify_trail(home_, checkpoint_)) {
    const Error missing{Code::kTrailMissing, fmt::format("trail {} has no files", trail_.string()),
                        "Put them back, or run ADD EXTTRAIL for the extract that is to write them."};
    if (daemon_.once() || checkpoint_.trail_id != 0) throw Error{missing};
    wait_out(missing);
  }
  if (daemon_.once()) goal_ = trail::find_last_commit(home_.files(), trail_);
  for (;;) {
    try {
      connect();
      return apply_until_done();
    } catch (const Error& error) {
      if (!is_passing(error)) throw;
      session_.reset();
      wait_out(error);
    }
  }
}

void Replicat::wait_out(const Error& problem) {
  daemon_.serve_requests([&](params::Scanner& in, const Request& request) { serve(in, request); });
  answer_log_end(false);
  outage_.wait(problem, daemon_.requests_fd());
}

void Replicat::connect() {
  const ReplicatSettings& settings = daemon_.settings().replicat;
  Session& session = session_.emplace(open_target(home_, daemon_.settings(), checkpoint_.key(group_), &daemon_.stop()));
  const Csn start = find_position(home_, group_, checkpoint_, *session.target);
  if (!tables_checked_) check_tables(*session.target, start);
  if (checkpoint_.filter.is_set())
    log_warning(Code::kRepositioned, "as told, skipping " + to_string(checkpoint_.filter));
  log_info(Code::kApplyPosition,
           fmt::format("connected to the target, {}; applying {} from {}", session.target->description(),
                       trail_.string(), start == Csn{} ? "its beginning" : "after CSN " + to_string(start)));
  session.applier.emplace(
      Applier::Surroundings{settings, switches_, *session.target, discards_, daemon_.reporter().statistics(), trail_,
                            daemon_.settings().ddl, daemon_.settings().large_objects != false, &daemon_.stop()},
      start);
  session.reader.emplace(home_.files(), trail_, start);
  not_durable_since_.reset();
  daemon_.report_running();
}

void Replicat::check_tables(Target& target, Csn start) {
  const ReplicatSettings& settings = daemon_.settings().replicat;
  const bool has_backlog = trail::find_last_commit(home_.files(), trail_) > start;
  const bool expects_ddl = daemon_.settings().ddl.filter.given;
  check_map_targets(settings, expects_ddl, target);
  // DDL in a backlog is what stands between the target's tables and the source's.
  if (const auto tables = read_published_tables(home_, checkpoint_.trail_id); tables && !(expects_ddl && has_backlog))
    check_map_columns(settings, *tables, has_backlog, target);
  tables_checked_ = true;
}

void Replicat::apply_until_done() {
  Applier& applier = *session_->applier;
  while (!daemon_.stop().raised() && take_events()) {
    do_chores();
    if (!dry_ || !asking_for_log_end_.empty()) continue;
    const Doing doing{applier.is_waiting_for_others() ? Activity::kWaitForAppliers : Activity::kWaitForTrail};
    wait_until_readable({watch_.fd(), daemon_.stop().fd(), daemon_.requests_fd(), applier.fd()},
                        std::min(daemon_.settings().idle_delay, Duration{500ms}));
    watch_.clear();
  }
  applier.abandon();
  applier.flush();
  make_durable();
  if (goal_ && !daemon_.stop().raised()) {
    dry_ = true;
    note_unfinished_trail();
  }
  report_progress();
}

// False when --once has done its work.
bool Replicat::take_events() {
  Applier& applier = *session_->applier;
  const trail::Reader& reader = *session_->reader;
  dry_ = false;
  for (int count = 0; count < kEventsBetweenChores; ++count) {
    switch (next_event()) {
      case Event::kBegin:
        if (goal_ && reader.transaction().csn > *goal_) return false;
        begin(reader.transaction());
        break;
      case Event::kChange:
        if (!skipping_) applier.add(reader.change(), reader.table(), reader.position());
        break;
      case Event::kObjectChange:
        if (!skipping_) {
          applier.add(reader.object_change(), reader.position());
        } else if (const auto* sequence = std::get_if<SequenceValue>(&reader.object_change())) {
          // The value also covers the numbers that later transactions take.
          applier.add(SequenceValue{sequence->name, sequence->owner, sequence->value, sequence->is_called},
                      reader.position());
        }
        break;
      case Event::kCommit: applier.commit(reader.position()); break;
      case Event::kCutBack: applier.abandon(); break;
      case Event::kDry:
        asking_for_log_end_.empty() ? applier.send_off() : applier.flush();
        dry_ = true;
        return !goal_;
    }
  }
  return true;
}

Event Replicat::next_event() {
  try {
    return session_->reader->next();
  } catch (const Error&) {
    session_->applier->flush();  // What came before the damage is good.
    throw;
  }
}

void Replicat::begin(const Transaction& transaction) {
  Applier& applier = *session_->applier;
  skipping_ = checkpoint_.filter.is_set() && !checkpoint_.filter.admits(transaction);
  if (skipping_) {
    ++skipped_;
  } else if (checkpoint_.filter
                 .is_set()) {  // The target's row must be past all that was skipped before the filter goes.
    applier.flush();
    make_durable();
    Checkpoint unfiltered = checkpoint_;
    unfiltered.filter = {};
    write_checkpoint(home_, group_, unfiltered);
    checkpoint_ = std::move(unfiltered);
    log_warning(Code::kRepositioned,
                fmt::format("skipped {} transaction(s) as told; beginning with transaction {} at CSN {}", skipped_,
                            transaction.xid, to_string(transaction.csn)));
  }
  if (applier.is_idle()) reading_at_ = transaction.commit_time;
  applier.begin(transaction);
}

void Replicat::do_chores() {
  Applier& applier = *session_->applier;
  applier.collect();
  const Instant now = steady_clock();
  const bool at_end = dry_ && applier.is_idle();
  if (applier.applied().csn != checkpoint_.durable.csn && !not_durable_since_) not_durable_since_ = now;
  const Duration delay = at_end && !asking_for_log_end_.empty() ? Duration{}
                         : dry_                                 ? kSyncDelayWhenDry
                                                                : daemon_.settings().checkpoint_interval;
  if (not_durable_since_ && !applier.is_streaming() && now - *not_durable_since_ >= delay) make_durable();
  answer_log_end(at_end);
  if (dry_ || applier.applied().position != TrailPosition{}) outage_.end();
  daemon_.serve_requests([&](params::Scanner& in, const Request& request) { serve(in, request); });
  if (!daemon_.progress_is_due()) return;
  if (dry_) session_->target->check_connection();
  if (discard_alarm_.rings(wall_clock())) discards_.roll_over();
  report_progress();
}

void Replicat::make_durable() {
  Applied applied = session_->applier->applied();
  not_durable_since_.reset();
  if (applied.csn == checkpoint_.durable.csn) return;
  const Doing doing{Activity::kSyncTarget};
  session_->target->make_durable();
  if (applied.position == TrailPosition{}) {  // An earlier run applied it.
    applied = {applied.csn, checkpoint_.durable.commit_time, checkpoint_.durable.position};
  }
  Checkpoint next = checkpoint_;
  next.durable = applied;
  write_checkpoint(home_, group_, next);
  checkpoint_ = std::move(next);
}

void Replicat::report_progress() {
  const Applier& applier = *session_->applier;
  const Timestamp reached = std::max(reading_at_, applier.applied().commit_time);
  const bool level = (dry_ && applier.is_idle()) || reached == Timestamp{};
  daemon_.report_progress({trail::describe(trail_, std::max(applier.applied().position, checkpoint_.durable.position)),
                           level ? Duration{} : std::max(wall_clock() - reached, Duration{1})});
}

void Replicat::note_unfinished_trail() {
  trail::Reader& reader = *session_->reader;
  if (!reader.reached_start()) {
    log_warning(Code::kTrailUnfinished,
                fmt::format("trail {} ends before CSN {}, which the target has. After a power loss the extract writes "
                            "that part again",
                            trail_.string(), to_string(session_->applier->applied().csn)));
  } else if (reader.tail_unfinished()) {
    log_warning(Code::kTrailUnfinished,
                fmt::format("the trail goes on after {} with what was not yet a whole transaction when this run began",
                            trail::describe(trail_, reader.position())));
  }
}

void Replicat::serve(params::Scanner& in, const Request& request) {
  if (in.accept("LOGEND")) {  // Answered after the next look at the trail.
    in.expect_end();
    return asking_for_log_end_.push_back(request);
  }
  const auto answer = serve_collision_request(in, daemon_.settings().replicat, switches_);
  if (!answer) throw Daemon::unknown_request(in, {"LOGEND", "HANDLECOLLISIONS", "NOHANDLECOLLISIONS"});
  if (session_ && session_->applier) session_->applier->router().refresh_toggles();
  request.answer(*answer);
}

void Replicat::answer_log_end(bool at_end) {
  for (const Request& request : std::exchange(asking_for_log_end_, {})) {
    request.answer(Answer{}.say(at_end ? "YES." : "NO.").set("at_end", at_end));
  }
}

}  // namespace

void run_replicat(Daemon& daemon) { Replicat{daemon}.run(); }

}  // namespace redogate::replicat
