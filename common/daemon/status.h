// What a daemon says about itself for rgsci. Only for display: losing it loses nothing.
#pragma once

#include <string>

#include "common/base/clock.h"
#include "common/daemon/home.h"

namespace redogate {

enum class RunState : std::uint8_t { kStopped, kStarting, kRunning, kAbended };

std::string_view to_string(RunState state);

struct Status {
  RunState state = RunState::kStopped;
  std::int32_t process = 0;
  Timestamp started{};
  Timestamp checkpointed{};  // The default for never.
  Duration lag{};            // From the source's commit to its processing, as of that checkpoint.
  std::string position;      // Where the group reads.
  std::string problem;       // Why it abended, or what it is waiting for.
};

void write_status(const Home& home, const std::string& group, const Status& status);

// As last written, by whichever process.
Status read_status(const Home& home, const std::string& group);

// As it is now: a group that died without a word has abended. Not for the daemon itself; see GroupLock::holder.
Status observe_status(const Home& home, const std::string& group);

}  // namespace redogate
