// A group that ends before it can write its status looks as if it had been stopped on purpose. This tells the two apart
// for those that the manager launches when it starts.
#pragma once

#include "common/daemon/home.h"

namespace redogate::admin {

class StartCheck {
 public:
  explicit StartCheck(const Home& home);

  void expect(const Group& group);  // Before it is launched.
  void check();                     // Throws for one that should have started by now, until it has, by anyone's hand.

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
