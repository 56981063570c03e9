#include "common/daemon/status.h"

#include "common/base/error.h"
#include "common/base/sealed.h"
#include "common/daemon/group_lock.h"

namespace redogate {
namespace {

constexpr SealedFormat kFormat{.magic = "RGSTATUS", .version = 1, .name = "status file"};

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

void write_status(const Home& home, const std::string& group, const Status& status) {
  ByteBuffer body;
  body.put(static_cast<std::uint8_t>(status.state));
  body.put(status.process);
  body.put(status.started.time_since_epoch().count());
  body.put(status.checkpointed.time_since_epoch().count());
  body.put(status.lag.count());
  body.put_string(status.position);
  body.put_string(status.problem);
  home.files().replace(home.status_file(group), seal(kFormat, body.view()));
}

Status read_status(const Home& home, const std::string& group) {
  Status status;
  try {
    read_sealed_file(home.files(), home.status_file(group), kFormat, "", [&](ByteReader& body) {
      status.state = RunState{body.read<std::uint8_t>("the state")};
      status.process = body.read<std::int32_t>("the process");
      status.started = Timestamp{Duration{body.read<std::int64_t>("the start")}};
      status.checkpointed = Timestamp{Duration{body.read<std::int64_t>("the checkpoint's time")}};
      status.lag = Duration{body.read<std::int64_t>("the lag")};
      status.position = body.read_string("the position");
      status.problem = body.read_string("the problem");
    });
  } catch (const Error& error) {
    if (error.code() != Code::kCheckpointDamaged) throw;
    status = {};  // It is never synced, so a power loss can leave anything there.
    status.state = RunState::kAbended;
  }
  return status;
}

Status observe_status(const Home& home, const std::string& group) {
  const auto holder = GroupLock::holder(home, group);
  Status status = read_status(home, group);
  const bool says_alive = status.state == RunState::kStarting || status.state == RunState::kRunning;
  if (holder && *holder != 0 && *holder != status.process) {
    status.state = RunState::kStarting;
    status.process = *holder;
    status.problem.clear();
  } else if (!holder && says_alive && !GroupLock::holder(home, group)) {
    status.state = RunState::kAbended;
    status.problem = "the process was killed, or the machine went down";
  }
  return status;
}

}  // namespace redogate
