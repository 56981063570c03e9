// A group that ends before it can write its status looks as if it had been stopped on purpose. This tells the two apart
// for those of AUTOSTART.
#pragma once

#include "common/daemon/home.h"

namespace redogate::admin {

class StartCheck {
 public:
  StartCheck(const Home& home, const ManagerSettings& settings);  // Before the groups are started.

  void check();  // Throws for one that should have started by now, until it has, by anyone's hand.

 private:
  struct Awaited {
    Group group;
    Timestamp started_before;
  };

  const Home& home_;
  std::vector<Awaited> awaited_;
  Instant deadline_;
};

}  // namespace redogate::admin
