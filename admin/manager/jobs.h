// What the manager does again and again, and which of that it cannot do.
#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/base/clock.h"

namespace redogate::admin {

class Jobs {
 public:
  struct Duty {
    std::string name;   // One word, for the metrics.
    std::string words;  // What follows "cannot".
  };
  struct Outcome {
    Duty duty;
    std::string failure;  // Empty if all its jobs last went well.
  };

  // A job runs when the manager starts, and then at its interval; sooner after it has thrown an Error. Jobs are added
  // before the first round.
  void add(Duty duty, std::optional<Duration> interval, std::function<void()> work);
  void run_due();

  // Any thread may call these.
  std::vector<Outcome> outcomes() const;  // One for each duty.
  Duration since_last_round() const;

 private:
  struct Job {
    Duty duty;
    Duration interval;
    std::function<void()> work;
    Instant next{};
    std::string failure{};
  };

  std::vector<Job> jobs_;
  mutable std::mutex mutex_;  // For the failures and the time.
  Instant last_round_ = steady_clock();
};

}  // namespace redogate::admin
