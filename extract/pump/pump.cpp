#include "extract/pump/pump.h"

#include <fmt/core.h>

#include <list>

#include "common/base/activity.h"
#include "common/base/text.h"
#include "common/daemon/log.h"
#include "common/daemon/outage.h"
#include "common/daemon/trail_readers.h"
#include "common/trail/no_files_error.h"
#include "extract/pump/remote_trail.h"

namespace redogate::extract {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestOutageOnce = 30s;

trail::Identity await_trail(Daemon& daemon, PumpCheckpoint& checkpoint) {
  const Path trail = daemon.home().resolve(checkpoint.trail);
  const Error missing = trail::no_files_error(trail, checkpoint.trail_id != 0);
  for (Outage outage{daemon};; outage.wait(missing)) {
    const auto identity = trail::read_identity(daemon.home().files(), trail);
    if (!identity && (daemon.once() || checkpoint.trail_id != 0)) throw Error{missing};
    if (!identity) continue;
    outage.end();
    if (checkpoint.trail_id != 0 && checkpoint.trail_id != identity->trail_id) {
      throw Error{Code::kTrailMismatch,
                  fmt::format("{} is not the trail that this pump has been reading, but a new one of that name",
                              trail.string()),
                  "Put the old files back; or delete the pump, and add it again with a new RMTTRAIL."};
    }
    record_reader(daemon.home(), daemon.group().name, checkpoint.trail);
    checkpoint.trail_id = identity->trail_id;
    return *identity;
  }
}

// A trail that has only got another host or port keeps its position. If it is another trail, its end will tell.
void keep_positions_for(const ExtractSettings& settings, PumpCheckpoint& checkpoint) {
  const auto path_in = [](const std::string& name) { return name.substr(name.find(' ')); };
  auto earlier = std::exchange(checkpoint.delivered, {});
  for (std::size_t number = 0; number < settings.trails.size(); ++number)
    checkpoint.delivered.insert(earlier.extract(remote_name(settings, number)));
  for (std::size_t number = 0; number < settings.trails.size(); ++number) {
    const std::string name = remote_name(settings, number);
    const auto has_path = [&](const auto& entry) { return path_in(entry.first) == path_in(name); };
    if (std::ranges::count_if(earlier, has_path) == 1 && !checkpoint.delivered.contains(name))
      checkpoint.delivered[name] = earlier.extract(std::ranges::find_if(earlier, has_path)).mapped();
  }
}

class Pump {
 public:
  explicit Pump(Daemon& daemon)
      : daemon_{daemon},
        home_{daemon.home()},
        checkpoint_{read_pump_checkpoint(home_, daemon.group().name)},
        context_{daemon, home_.resolve(checkpoint_.trail), await_trail(daemon, checkpoint_), std::nullopt},
        watch_{context_.trail.parent_path()},
        network_{watch_.fd(), daemon.stop().fd(), daemon.requests_fd()} {
    const ExtractSettings& settings = daemon.settings().extract;
    if (daemon.once()) context_.goal = trail::find_last_commit(home_.files(), context_.trail);
    keep_positions_for(settings, checkpoint_);
    for (std::size_t number = 0; number < settings.trails.size(); ++number)
      trails_.emplace_back(context_, network_, number, checkpoint_);
    save();
  }

  void run() {
    try {
      while (!daemon_.stop().raised() && !(daemon_.once() && is_at_end())) step();
    } catch (const Error& error) {
      if (error.code() != Code::kDiskFull) save();
      throw;
    }
    save();
    report_progress();
  }

 private:
  bool is_at_end() const { return std::ranges::all_of(trails_, &RemoteTrail::is_at_end); }

  void step() {
    watch_.clear();
    const std::vector<Request> asking = std::exchange(asking_for_log_end_, {});
    bool is_busy = false;
    for (RemoteTrail& trail : trails_) is_busy |= trail.step();
    for (const Request& request : asking)
      request.answer(Answer{}.say(is_at_end() ? "YES." : "NO.").set("at_end", is_at_end()));
    do_chores();
    const bool is_done = daemon_.once() && is_at_end();
    const bool has_problem =
        std::ranges::any_of(trails_, [](const RemoteTrail& trail) { return trail.problem().has_value(); });
    const ActivityScope scope{is_busy       ? Activity::kWriteTrail
                              : has_problem ? Activity::kWaitOutProblem
                              : is_at_end() ? Activity::kWaitForLog
                                            : Activity::kWaitForLink};
    network_.wait(is_busy || is_done || !asking_for_log_end_.empty() ? 0ms
                  : has_problem                                      ? 50ms
                                : std::min<Duration>(daemon_.settings().idle_delay, 500ms));
  }

  void do_chores() {
    daemon_.serve_requests([&](params::Scanner& in, const Request& request) {
      if (in.accept("POSITION")) return request.answer(position_of(std::string{trim(in.take_rest())}));
      if (!in.accept("LOGEND")) throw Daemon::unknown_request(in, {"LOGEND"});
      in.expect_end();
      asking_for_log_end_.push_back(request);
    });
    std::string problem;
    for (const RemoteTrail& trail : trails_) {
      if (!trail.problem()) continue;
      if (daemon_.once() && steady_clock() - trail.problem_since() > kLongestOutageOnce) throw Error{*trail.problem()};
      problem = trail.problem()->what();
    }
    if (problem != problem_) daemon_.report_problem(problem_ = problem);
    if (std::ranges::all_of(trails_, &RemoteTrail::has_tried)) daemon_.report_running();
    if (!daemon_.progress_is_due()) return;
    if (checkpoint_.slowest().order() != saved_.order() &&
        (is_at_end() || steady_clock() - saved_at_ >= daemon_.settings().checkpoint_interval))
      save();
    report_progress();
  }

  // How far a remote trail, by its remote_name(), durably has the local one.
  Answer position_of(const std::string& name) const {
    const auto found = checkpoint_.delivered.find(name);
    if (found == checkpoint_.delivered.end())
      throw Error{Code::kCommand, fmt::format("{} does not send to {}", to_string(daemon_.group()), name),
                  "Stop it and start it, so that it reads its parameters."};
    const std::string position = to_sortable_text(found->second.passed.csn);
    return Answer{}.say(position).set("csn", position);
  }

  void save() {
    write_pump_checkpoint(home_, daemon_.group().name, checkpoint_);
    saved_ = checkpoint_.slowest();
    saved_at_ = steady_clock();
  }

  // The lag is of the oldest transaction that some remote trail has not acknowledged.
  void report_progress() {
    const PumpPoint slowest = checkpoint_.slowest();
    if (is_at_end() || slowest.csn != waiting_after_) waiting_since_.reset();
    if (!is_at_end() && !waiting_since_) waiting_since_ = next_commit_time(slowest);
    waiting_after_ = slowest.csn;
    // A host that is out of reach gets no heartbeats, so the lag grows even if there is nothing else to send.
    std::optional<Heartbeat> oldest;
    for (const RemoteTrail& trail : trails_) {
      const std::optional<Heartbeat>& sent = trail.heartbeat();
      if (sent && (!oldest || sent->complete_until < oldest->complete_until)) oldest = sent;
    }
    daemon_.report_progress({.position = trail::describe(context_.trail, slowest.position),
                             .lag = lag_of_reader(oldest, waiting_since_, wall_clock()),
                             .heartbeat = oldest});
  }

  std::optional<Timestamp> next_commit_time(const PumpPoint& after) const {
    if (wall_clock() - after.commit_time < 2s) return after.commit_time;  // Near enough, and it saves a search.
    trail::Reader reader{home_.files(), context_.trail,
                         std::max(after.csn, find_pump_start(home_.files(), context_.trail, {}, 0).csn)};
    return reader.next() == trail::Reader::Event::kBegin ? std::optional{reader.transaction().commit_time}
                                                         : std::nullopt;
  }

  Daemon& daemon_;
  const Home& home_;
  PumpCheckpoint checkpoint_;
  Forwarder::Context context_;
  DirectoryWatch watch_;
  net::Network network_;
  std::list<RemoteTrail> trails_;
  std::vector<Request> asking_for_log_end_;
  std::string problem_;
  PumpPoint saved_;
  Instant saved_at_{};
  Csn waiting_after_;
  std::optional<Timestamp> waiting_since_;
};

}  // namespace

void run_pump(Daemon& daemon) {
  if (daemon.settings().extract.hosts.empty() || daemon.settings().extract.trails.empty())
    throw Error{Code::kParameter,
                fmt::format("{} is a pump, and its parameters have no RMTHOST and RMTTRAIL", to_string(daemon.group())),
                ""};
  Pump{daemon}.run();
}

}  // namespace redogate::extract
