// SEND LOGEND. The end of the trail is the end of the log only once a heartbeat shows that the trail has all that the
// source had committed when the question came.
#pragma once

#include "common/daemon/daemon.h"

namespace redogate::replicat {

class LogEndQuestions {
 public:
  struct State {
    bool is_at_end_of_trail = false;
    // Nothing for a trail that has transactions and no heartbeats, as those of release 0.1.0.
    std::optional<Timestamp> complete_until{};
  };

  explicit LogEndQuestions(const Daemon& daemon) : daemon_{daemon} {}

  void add(const Request& request) { due_.push_back({request, wall_clock(), steady_clock() + kLongestHeartbeatGap}); }
  bool are_due() const { return !due_.empty(); }  // They are answered after the next look at the trail.
  // Answers those that are due, or sets them aside until their heartbeat has come or is late.
  void answer(const State& state);
  void answer_all_with_no();

 private:
  struct Question {
    Request request;
    Timestamp asked;
    Instant deadline;
  };

  void reply(const Question& question, const State& state, bool is_yes) const;

  const Daemon& daemon_;
  std::vector<Question> due_;
  std::vector<Question> awaiting_heartbeat_;
};

}  // namespace redogate::replicat
