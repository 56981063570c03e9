#include "common/daemon/event_loop.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <csignal>
#include <thread>

namespace redogate {

namespace asio = boost::asio;

struct EventLoop::State {
  asio::io_context context{1};
  asio::signal_set signals{context, SIGTERM, SIGINT};
  std::thread thread;
};

EventLoop::EventLoop(Signal& stop) : state_{std::make_unique<State>()} {
  state_->signals.async_wait([&stop](const boost::system::error_code& error, int /*signal*/) {
    if (!error) stop.raise();
  });
  state_->thread = std::thread{[this] { state_->context.run(); }};
}

EventLoop::~EventLoop() {
  state_->context.stop();
  state_->thread.join();
}

}  // namespace redogate
