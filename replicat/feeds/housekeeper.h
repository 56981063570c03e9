// Beside a replicat that has feeds: removes the rows that subscribers have purged, refreshes views on their intervals,
// and finds who holds the most back. It has a connection of its own. Its failures are warnings.
#pragma once

#include <future>

#include "common/daemon/daemon.h"
#include "replicat/targets/interface/target.h"

namespace redogate::replicat {

class Housekeeper {
 public:
  Housekeeper(Daemon& daemon, CheckpointKey key) : daemon_{daemon}, key_{std::move(key)} {}

  // If a round is due, does it: on another thread if the target takes several writers.
  void tend(Target& main_target, bool is_in_transaction);
  void finish_with_a_round();
  void reconnect() { must_reconnect_ = true; }  // Before the next round. An old primary may stay up.
  const HeldBack& held_back() const { return held_back_; }

 private:
  struct Round {
    std::optional<HeldBack> held_back;
    Instant next;
  };

  Round do_round();
  HeldBack refresh_views();
  bool attempt(const std::string& what, const std::function<void()>& work);
  void collect();

  Daemon& daemon_;
  CheckpointKey key_;
  HeldBack held_back_;
  Instant next_{};
  bool must_reconnect_ = false;
  // These three belong to the round that is running.
  std::unique_ptr<Target> target_;
  std::map<std::string, std::string> failures_;
  std::map<TableName, Timestamp> tried_;
  std::future<Round> round_;  // Last, so that it ends first.
};

}  // namespace redogate::replicat
