// Keeps systemd's watchdog fed during one statement that may rightly take hours, such as CREATE INDEX. A restart would
// only begin it again. A wait for a lock is no such work.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "common/daemon/supervisor.h"

namespace redogate::supervisor {

class LongStatement {
 public:
  LongStatement() : feeder_{is_present() ? std::jthread{feed_until} : std::jthread{}} {}

 private:
  static void feed_until(const std::stop_token& done) {
    std::mutex mutex;
    std::unique_lock lock{mutex};
    std::condition_variable_any sleeper;
    while (!sleeper.wait_for(lock, done, std::chrono::milliseconds{100}, [&] { return done.stop_requested(); }))
      feed_watchdog_unless_blocked();
  }

  std::jthread feeder_;
};

}  // namespace redogate::supervisor
