#include "common/daemon/event_loop.h"

#include <poll.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <csignal>
#include <thread>

#include "common/base/activity.h"
#include "common/daemon/control_socket.h"
#include "common/daemon/supervisor.h"

namespace redogate {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;
using Local = asio::local::stream_protocol;
using Failure = boost::system::error_code;

struct Exchange {
  Local::socket socket;
  std::string buffer{};
};

void send_reply(const std::shared_ptr<Exchange>& exchange, const Reply& reply) {
  exchange->buffer = encode(reply);
  asio::post(exchange->socket.get_executor(), [exchange] {
    asio::async_write(exchange->socket, asio::buffer(exchange->buffer), [exchange](Failure ignored, std::size_t) {
      exchange->socket.close(ignored);  // NOLINT(bugprone-unused-return-value)
    });
  });
}

bool has_hung_up(int socket) {
  pollfd polled{.fd = socket, .events = 0, .revents = 0};
  return ::poll(&polled, 1, 0) > 0;
}

void receive_request(const std::shared_ptr<Exchange>& exchange, RequestQueue& requests) {
  asio::async_read(exchange->socket, asio::dynamic_buffer(exchange->buffer, kLargestRequestBytes + 1),
                   [exchange, &requests](Failure failure, std::size_t) {
                     if (failure != asio::error::eof) return;
                     if (exchange->buffer == kSampleRequest)
                       return send_reply(exchange, {.text = encode(sample_activities())});
                     requests.post({exchange->buffer, [exchange](const Reply& reply) { send_reply(exchange, reply); },
                                    [socket = exchange->socket.native_handle()] { return has_hung_up(socket); }});
                   });
}

}  // namespace

struct EventLoop::State {
  void accept() {
    acceptor.async_accept([this](Failure failure, Local::socket socket) {
      if (!failure && is_trusted_peer(socket.native_handle())) {
        receive_request(std::make_shared<Exchange>(std::move(socket)), requests);
      }
      pause.expires_after(failure ? 100ms : 0ms);  // Such as no descriptor to spare.
      pause.async_wait([this](Failure) { accept(); });
    });
  }

  asio::io_context context;
  asio::signal_set signals{context, SIGTERM, SIGINT};
  Local::acceptor acceptor{context};
  asio::steady_timer pause{context};
  RequestQueue requests;
  std::thread thread;
};

EventLoop::EventLoop(Signal& stop) : state_{std::make_unique<State>()} {
  state_->signals.async_wait([&stop](Failure failure, int /*signal*/) {
    if (failure) return;
    supervisor::say_stopping();
    stop.raise();
  });
  state_->thread = std::thread{[this] { state_->context.run(); }};
}

// NOLINTNEXTLINE(bugprone-exception-escape): if the thread cannot be stopped, ending the program is right.
EventLoop::~EventLoop() {
  asio::post(state_->context, [this] { state_->context.stop(); });  // Behind the replies that are on their way.
  state_->thread.join();
}

void EventLoop::accept_requests(UniqueFd listener) {
  asio::post(state_->context, [this, fd = listener.release()] {
    state_->acceptor.assign(Local{}, fd);
    state_->accept();
  });
}

RequestQueue& EventLoop::requests() { return state_->requests; }

}  // namespace redogate
