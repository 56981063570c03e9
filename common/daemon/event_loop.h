// A daemon's second thread, which serves signals so that the data path can be plain blocking code.
#pragma once

#include <memory>

#include "common/base/waiting.h"

namespace redogate {

class EventLoop {
 public:
  // SIGTERM and SIGINT raise `stop`.
  explicit EventLoop(Signal& stop);
  ~EventLoop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace redogate
