// What rgsci's SEND asks of a running group. The work loop answers between two steps, so it shares no state.
#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include <memory>
#include <vector>
#include "common/base/error.h"
#include "common/base/waiting.h"
#include "common/daemon/answer.h"

namespace redogate {

struct Reply {
  std::optional<Code> failure{};
  std::string text{};
  std::string json{};
};

struct Request {
  std::string text;
  std::function<void(Reply)> reply;       // Once, at any later time.
  std::function<bool()> has_no_sender{};  // Any more.

  void answer(const Answer& answer) const { reply({{}, answer.text(), answer.json()}); }
  void refuse(const Error& error) const { reply({error.code(), error.what()}); }
};

class RequestQueue {
 public:
  void post(Request request);

  // Hands each waiting request to `serve`. A mistake in one, an Error with Code::kCommand, goes back to its sender.
  void serve(const std::function<void(const Request&)>& serve);
  bool pending() const { return pending_.raised(); }
  int fd() const { return pending_.fd(); }

  // Shows another thread each request that has no answer yet. One that it answers is not served.
  struct Waiting {
    Request request;
    Duration age;
    bool is_taken;  // By the work loop, to be answered later.
  };
  void look_through(const std::function<void(const Waiting&)>& visit);

 private:
  struct Ticket;

  std::optional<Request> take();

  std::mutex mutex_;
  std::deque<std::shared_ptr<Ticket>> requests_;
  std::vector<std::weak_ptr<Ticket>> taken_;
  Signal pending_;
};

}  // namespace redogate
