#include "common/daemon/requests.h"

namespace redogate {

void RequestQueue::post(Request request) {
  const std::lock_guard lock{mutex_};
  requests_.push_back(std::move(request));
  pending_.raise();
}

std::optional<Request> RequestQueue::take() {
  const std::lock_guard lock{mutex_};
  if (requests_.empty()) {
    pending_.lower();
    return std::nullopt;
  }
  Request request = std::move(requests_.front());
  requests_.pop_front();
  return request;
}

void RequestQueue::serve(const std::function<void(const Request&)>& serve) {
  while (const auto request = take()) {
    try {
      serve(*request);
    } catch (const Error& error) {
      request->refuse(error);
      if (error.code() != Code::kCommand) throw;
    }
  }
}

}  // namespace redogate
