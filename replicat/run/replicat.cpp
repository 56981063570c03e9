#include "replicat/run/replicat.h"

#include <fmt/core.h>

#include "common/daemon/log.h"
#include "common/daemon/outage.h"
#include "common/params/scanner.h"
#include "common/trail/reader.h"
#include "replicat/run/checkpoint.h"
#include "replicat/targets/open_target.h"

namespace redogate::replicat {
namespace {

using namespace std::chrono_literals;
using Event = trail::Reader::Event;

constexpr int kEventsBetweenChores = 1024;
constexpr Duration kReportInterval = 1s;
constexpr Duration kSyncDelayWhenDry = 500ms;
constexpr Duration kSyncDelayInBacklog = 10s;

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

  void identify_trail();
  void connect();
  Csn find_start(Target& target);
  void apply_until_done();
  bool take_events();
  Event next_event();
  void do_chores();
  void make_durable();
  void report_progress();
  void note_unfinished_trail();
  void serve(const Request& request);

  Daemon& daemon_;
  const Home& home_;
  Checkpoint checkpoint_;
  const Path trail_;
  DiscardFile discards_;
  DirectoryWatch watch_;
  Outage outage_;
  std::optional<Csn> goal_;  // Of --once.
  std::optional<Session> session_;

  bool dry_ = false;
  Timestamp reading_at_{};  // The commit time of the oldest transaction that is read and not applied.
  std::optional<Instant> not_durable_since_;
  Instant next_report_{};
};

Replicat::Replicat(Daemon& daemon)
    : daemon_{daemon},
      home_{daemon.home()},
      checkpoint_{read_checkpoint(home_, daemon.group().name)},
      trail_{home_.resolve(checkpoint_.trail)},
      discards_{home_.files(), discard_path(daemon), daemon.settings().replicat.discards},
      watch_{trail_.parent_path()},
      outage_{daemon} {}

void Replicat::run() {
  identify_trail();
  if (daemon_.once()) goal_ = trail::find_last_commit(home_.files(), trail_);
  for (;;) {
    try {
      connect();
      return apply_until_done();
    } catch (const Error& error) {
      if (!is_passing(error)) throw;
      session_.reset();
      daemon_.requests().serve([&](const Request& request) { serve(request); });
      outage_.wait(error, daemon_.requests().fd());
    }
  }
}

void Replicat::identify_trail() {
  std::optional<trail::Identity> identity;
  while (!(identity = trail::read_identity(home_.files(), trail_))) {
    const Error missing{Code::kTrailMissing, fmt::format("trail {} has no files", trail_.string()),
                        "Put them back, or run ADD EXTTRAIL for the extract that is to write them."};
    if (daemon_.once() || checkpoint_.trail_id != 0) throw Error{missing};
    daemon_.report_running();
    daemon_.requests().serve([&](const Request& request) { serve(request); });
    outage_.wait(missing, daemon_.requests().fd());
  }
  if (checkpoint_.trail_id != identity->trail_id && checkpoint_.durable.csn != Csn{}) {
    throw Error{Code::kTrailMismatch,
                fmt::format("{} is not the trail that this replicat has been reading, but a new one of that name", trail_.string()),
                "Put the old files back. Or, once the target is in step with the start of the new trail, delete the "
                "replicat and add it again."};
  }
  checkpoint_.trail_id = identity->trail_id;
}

void Replicat::connect() {
  Session& session = session_.emplace(
      open_target(home_, daemon_.settings().login, key_of(daemon_.group().name, checkpoint_.trail_id), &daemon_.stop()));
  const Csn start = find_start(*session.target);
  log_info(Code::kApplyPosition,
           fmt::format("connected to the target, {}; applying {} from {}", session.target->description(), trail_.string(),
                       start == Csn{} ? "its beginning" : "after CSN " + to_string(start)));
  session.applier.emplace(Applier::Surroundings{daemon_.settings().replicat, *session.target, discards_, daemon_.statistics(), trail_},
                          start);
  session.reader.emplace(home_.files(), trail_, start);
  not_durable_since_.reset();
  dry_ = false;
  daemon_.report_running();
}

Csn Replicat::find_start(Target& target) {
  const auto found = target.read_checkpoint();
  if (!found && checkpoint_.durable.csn != Csn{}) {
    throw Error{Code::kTargetCheckpoint,
                fmt::format("{} has no checkpoint row for this replicat, which has applied up to CSN {}",
                            target.description(), to_string(checkpoint_.durable.csn)),
                "Check TARGETDB. To apply the trail from its beginning to another target, delete the replicat and add "
                "it again."};
  }
  if (!found) {
    write_checkpoint(home_.files(), home_.checkpoint_file(daemon_.group()), checkpoint_);
    target.create_checkpoint();
  } else if (*found < checkpoint_.durable.csn) {
    log_warning(Code::kTargetCheckpoint,
                fmt::format("the target is back at CSN {} after having had {}, as if restored from a backup; applying "
                            "the transactions between again",
                            to_string(*found), to_string(checkpoint_.durable.csn)));
    checkpoint_.durable = {*found};
    write_checkpoint(home_.files(), home_.checkpoint_file(daemon_.group()), checkpoint_);
  }
  return found.value_or(Csn{});
}

void Replicat::apply_until_done() {
  Applier& applier = *session_->applier;
  while (!daemon_.stop().raised() && take_events()) {
    do_chores();
    if (!dry_) continue;
    wait_until_readable({watch_.fd(), daemon_.stop().fd(), daemon_.requests().fd()}, kSyncDelayWhenDry);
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
        if (applier.is_idle()) reading_at_ = reader.transaction().commit_time;
        applier.begin(reader.transaction());
        break;
      case Event::kChange: applier.add(reader.change(), reader.table(), reader.position()); break;
      case Event::kCommit: applier.commit(reader.position()); break;
      case Event::kCutBack: applier.abandon(); break;
      case Event::kDry:
        applier.flush();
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

void Replicat::do_chores() {
  const Applier& applier = *session_->applier;
  const Instant now = steady_clock();
  if (applier.applied().csn != checkpoint_.durable.csn && !not_durable_since_) not_durable_since_ = now;
  if (not_durable_since_ && !applier.is_streaming() &&
      now - *not_durable_since_ >= (dry_ ? kSyncDelayWhenDry : kSyncDelayInBacklog)) {
    make_durable();
  }
  if (dry_ || applier.applied().position != TrailPosition{}) outage_.end();
  if (daemon_.requests().pending()) daemon_.requests().serve([&](const Request& request) { serve(request); });
  if (now < next_report_) return;
  next_report_ = now + kReportInterval;
  if (dry_ && !applier.is_streaming()) session_->target->check_connection();
  report_progress();
}

void Replicat::make_durable() {
  Applier::Applied applied = session_->applier->applied();
  not_durable_since_.reset();
  if (applied.csn == checkpoint_.durable.csn) return;
  session_->target->make_durable();
  if (applied.position == TrailPosition{}) {  // An earlier run applied it.
    applied = {applied.csn, checkpoint_.durable.commit_time, checkpoint_.durable.position};
  }
  Checkpoint next = checkpoint_;
  next.durable = applied;
  write_checkpoint(home_.files(), home_.checkpoint_file(daemon_.group()), next);
  checkpoint_ = std::move(next);
}

void Replicat::report_progress() {
  const Applier& applier = *session_->applier;
  const Timestamp reached = std::max(reading_at_, applier.applied().commit_time);
  const bool level = (dry_ && applier.is_idle()) || reached == Timestamp{};
  daemon_.report_progress(trail::describe(trail_, std::max(applier.applied().position, checkpoint_.durable.position)),
                          level ? Duration{} : wall_clock() - reached);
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
                fmt::format("the trail goes on after {} with what is not yet a whole transaction, or was not when this "
                            "run began",
                            trail::describe(trail_, reader.position())));
  }
}

void Replicat::serve(const Request& request) {
  const params::Statement statement = params::command_statement(request.text);
  params::Scanner in{statement};
  throw in.unknown("request", {});
}

}  // namespace

void run_replicat(Daemon& daemon) { Replicat{daemon}.run(); }

}  // namespace redogate::replicat
