// What a daemon says about itself for rgsci and the manager. Losing it loses no data.
#pragma once

#include <string>

#include "common/base/clock.h"
#include "common/change/heartbeat.h"
#include "common/daemon/home.h"

namespace redogate {

enum class RunState : std::uint8_t { kStopped, kStarting, kRunning, kAbended };

std::string_view to_string(RunState state);

// The subscriber or view for which the oldest rows are kept.
struct HeldBack {
  std::string by{};  // "subscription nightly"; empty if none has rows waiting.
  Timestamp since{};
};

struct GroupProgress {
  std::string position{};  // Where the group reads.
  Duration lag{};          // Of an extract: since when it may lack a commit. Of a reader: see lag_of_reader().
  std::uint64_t open_transactions = 0;
  std::uint64_t spill_bytes = 0;
  std::uint64_t log_held_bytes = 0;
  HeldBack held_back{};
  bool leaves_tables_out = false;        // Since a first copy of them has failed.
  std::optional<Heartbeat> heartbeat{};  // The latest that it has written or read.
  Duration deferral{};                   // DEFERAPPLYINTERVAL
};

struct Run {
  Timestamp began{};
  Timestamp ended{};     // Its last sign of life.
  std::string position;  // Where it got to.
};

struct Status {
  RunState state = RunState::kStopped;
  std::int32_t process = 0;
  bool under_systemd = false;
  bool needs_operator = false;  // It abended over its settings, so starting it again cannot help.
  Timestamp started{};
  Timestamp reported{};  // When `progress` was; the default for never.
  GroupProgress progress;
  std::string problem;  // Why it abended, or what it is waiting for.
  std::vector<Run> earlier_runs;

  bool is_alive() const { return state == RunState::kStarting || state == RunState::kRunning; }
  // The lag as reported, plus the time since then if the group has fallen silent.
  Duration lag_at(Timestamp now) const;
};

void write_status(const Home& home, const std::string& group, const Status& status);

// As last written, by whichever process.
Status read_status(const Home& home, const std::string& group);

// As it is now: a group that died without a word has abended. Not for the daemon itself.
Status observe_status(const Home& home, const std::string& group);

}  // namespace redogate
