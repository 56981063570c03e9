// Receives pumps' trails at the manager's PORT. Each connection has a thread, so that none can hold another up.
#pragma once

#include <memory>

#include "common/daemon/home.h"

namespace redogate::admin {

class Receiver {
 public:
  Receiver(const Home& home, const ManagerSettings& settings);  // Throws if it cannot listen.
  ~Receiver();

  void check() const;  // Throws while a trail that a pump sends cannot be written.

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace redogate::admin
