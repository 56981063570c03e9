#include "common/daemon/requests.h"

#include <atomic>

namespace redogate {

struct RequestQueue::Ticket {
  // Only its first reply is sent.
  static Request once(const std::shared_ptr<Ticket>& ticket) {
    return {ticket->request.text, [ticket](Reply reply) {
              if (!ticket->is_answered.exchange(true)) ticket->request.reply(std::move(reply));
            }};
  }

  Request request;
  Instant arrived = steady_clock();
  std::atomic<bool> is_answered = false;
};

void RequestQueue::post(Request request) {
  auto ticket = std::make_shared<Ticket>();
  ticket->request = std::move(request);
  const std::lock_guard lock{mutex_};
  requests_.push_back(std::move(ticket));
  pending_.raise();
}

std::optional<Request> RequestQueue::take() {
  const std::lock_guard lock{mutex_};
  if (requests_.empty()) {
    pending_.lower();
    return std::nullopt;
  }
  const std::shared_ptr<Ticket> ticket = std::move(requests_.front());
  requests_.pop_front();
  std::erase_if(taken_, [](const std::weak_ptr<Ticket>& earlier) { return earlier.expired(); });
  taken_.push_back(ticket);
  return Ticket::once(ticket);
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

void RequestQueue::look_through(const std::function<void(const Waiting&)>& visit) {
  const std::lock_guard lock{mutex_};
  const auto show = [&](const std::shared_ptr<Ticket>& ticket, bool is_taken) {
    if (!ticket || ticket->is_answered) return;
    visit({Ticket::once(ticket), std::chrono::duration_cast<Duration>(steady_clock() - ticket->arrived), is_taken});
  };
  for (const auto& ticket : taken_) show(ticket.lock(), true);
  for (const auto& ticket : requests_) show(ticket, false);
  // Each holds a socket, and a long wait would use them all up.
  std::erase_if(requests_, [](const std::shared_ptr<Ticket>& ticket) {
    return ticket->is_answered || (ticket->request.has_no_sender && ticket->request.has_no_sender());
  });
}

}  // namespace redogate
