// AUTOSTART and AUTORESTART. A group that systemd runs is left to it, and a manager that takes over starts none
// that an operator has stopped.
#pragma once

#include <deque>
#include <map>

#include "admin/manager/start_check.h"
#include "common/daemon/status.h"

namespace redogate::admin {

class Restarter {
 public:
  Restarter(const Home& home, const ManagerSettings& settings) : home_{home}, settings_{settings} {}

  void start_groups(StartCheck& starts);
  void restart_groups();  // Those whose wait after an abend is over.

 private:
  struct Watched {
    std::optional<Instant> abended_since;
    std::deque<Instant> restarts;
    bool given_up = false;
  };

  bool resume_groups(StartCheck& starts);
  void tend(const Group& group, const RestartRule& rule, Watched& watched);
  void start(const Group& group, std::string_view why);

  const Home& home_;
  const ManagerSettings& settings_;
  std::map<std::string, Watched> watched_;
};

}  // namespace redogate::admin
