// Has each extract's source asked about its log, by a process of its own: a source may hang, and a group's parameters
// change the environment.
#pragma once

#include <sys/types.h>

#include <map>
#include <set>

#include "common/daemon/home.h"

namespace redogate::admin {

class LogWatch {
 public:
  explicit LogWatch(const Home& home) : home_{home} {}
  LogWatch(const LogWatch&) = delete;
  ~LogWatch();  // Ends the checks that are under way.

  void tend();  // Warns of what the last checks have found, and begins the next.

 private:
  void warn_if_at_risk(const Group& extract);

  const Home& home_;
  std::map<std::string, pid_t> checks_;
  std::set<std::string> at_risk_;
};

}  // namespace redogate::admin
