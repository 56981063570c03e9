#include "common/daemon/status.h"

#include "common/base/error.h"
#include "common/base/sealed.h"
#include "common/base/stored_time.h"
#include "common/daemon/group_lock.h"

namespace redogate {
namespace {

using namespace std::chrono_literals;

constexpr SealedFormat kStatusFormat{.magic = "RGSTATUS", .version = 2, .name = "status file"};
constexpr Duration kLongestSilenceAtWork = 2s;  // A work loop reports every second.

}  // namespace

std::string_view to_string(RunState state) {
  switch (state) {
    case RunState::kStopped: return "STOPPED";
    case RunState::kStarting: return "STARTING";
    case RunState::kRunning: return "RUNNING";
    case RunState::kAbended: break;
  }
  return "ABENDED";
}

Duration Status::lag_at(Timestamp now) const {
  const Timestamp last_word = reported != Timestamp{} ? reported : started != Timestamp{} ? started : now;
  const Duration silence = now - last_word;
  return progress.lag + (is_alive() && silence <= kLongestSilenceAtWork ? Duration{} : std::max(silence, Duration{}));
}

void write_status(const Home& home, const std::string& group, const Status& status) {
  ByteBuffer body;
  body.put(static_cast<std::uint8_t>(status.state));
  body.put(status.process);
  body.put(status.under_systemd);
  body.put(status.needs_operator);
  put_time(body, status.started);
  put_time(body, status.reported);
  body.put_string(status.progress.position);
  body.put(status.progress.lag.count());
  body.put(status.progress.open_transactions);
  body.put(status.progress.spill_bytes);
  body.put(status.progress.log_held_bytes);
  body.put_string(status.progress.held_back.by);
  put_time(body, status.progress.held_back.since);
  body.put_string(status.problem);
  body.put_varint(status.earlier_runs.size());
  for (const Run& run : status.earlier_runs) {
    put_time(body, run.began);
    put_time(body, run.ended);
    body.put_string(run.position);
  }
  body.put(status.progress.leaves_tables_out);
  body.put(status.progress.deferral.count());
  body.put(status.progress.heartbeat.has_value());
  if (status.progress.heartbeat) put(body, *status.progress.heartbeat);
  home.files().replace(home.status_file(group), seal(kStatusFormat, body.view()));
}

Status read_status(const Home& home, const std::string& group) {
  Status status;
  try {
    read_sealed_file(home.files(), home.status_file(group), kStatusFormat, "", [&](ByteReader& body) {
      status.state = RunState{body.read<std::uint8_t>("the state")};
      status.process = body.read<std::int32_t>("the process");
      status.under_systemd = body.read<std::uint8_t>("the supervisor") != 0;
      status.needs_operator = body.read<std::uint8_t>("the kind of abend") != 0;
      status.started = read_time(body, "a time");
      status.reported = read_time(body, "a time");
      status.progress = {std::string{body.read_string("the position")}, read_duration(body, "the lag"),
                         body.read<std::uint64_t>("a gauge"), body.read<std::uint64_t>("a gauge"),
                         body.read<std::uint64_t>("a gauge")};
      status.progress.held_back = {std::string{body.read_string("a subscriber")}, read_time(body, "a time")};
      status.problem = body.read_string("the problem");
      status.earlier_runs.resize(body.read_count("the runs"));
      for (Run& run : status.earlier_runs)
        run = {read_time(body, "a time"), read_time(body, "a time"), std::string{body.read_string("a position")}};
      status.progress.leaves_tables_out = !body.done() && body.read<std::uint8_t>("a flag") != 0;  // From version 2.
      if (body.done()) return;
      status.progress.deferral = read_duration(body, "the deferral");
      if (body.read<std::uint8_t>("a flag") != 0) read_heartbeat(body, status.progress.heartbeat.emplace());
    });
  } catch (const Error& error) {
    if (error.code() != Code::kCheckpointDamaged) throw;
    status = {};  // It is never synced, so a power loss can leave anything there.
    status.state = RunState::kAbended;
  }
  return status;
}

Status observe_status(const Home& home, const std::string& group) {
  const auto holder = GroupLock::find_holder(home, group);
  Status status = read_status(home, group);
  if (holder && holder->process != 0 && holder->process != status.process) {
    status.state = RunState::kStarting;
    status.process = holder->process;
    status.problem.clear();
  } else if (!holder && status.is_alive() && !GroupLock::holder(home, group)) {
    status.state = RunState::kAbended;
    status.problem = "the process was killed, or the machine went down";
  }
  return status;
}

}  // namespace redogate
