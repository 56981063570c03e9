// A daemon's second thread, which serves signals and the control socket so that the data path can be plain
// blocking code.
#pragma once

#include <memory>

#include "common/base/unique_fd.h"
#include "common/base/waiting.h"
#include "common/daemon/requests.h"

namespace redogate {

class EventLoop {
 public:
  // SIGTERM and SIGINT raise `stop`.
  explicit EventLoop(Signal& stop);
  ~EventLoop();

  // Posts the requests that arrive on `listener`. None may outlive this object.
  void accept_requests(UniqueFd listener);
  RequestQueue& requests();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace redogate
