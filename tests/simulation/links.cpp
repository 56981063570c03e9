#include "tests/simulation/links.h"

#include <deque>

#include "common/net/network.h"
#include "tests/simulation/world.h"

namespace redogate {
namespace {

using namespace std::chrono_literals;
using simulation::world;

struct Line {
  std::array<std::deque<std::pair<std::uint8_t, std::string>>, 2> frames;  // On their way to each end.
  bool is_cut = false;
};

std::shared_ptr<Line> waiting;

class End final : public net::Link {
 public:
  End(std::shared_ptr<Line> line, std::size_t side) : line_{std::move(line)}, side_{side} {}
  ~End() override { cut(); }

  void send(std::uint8_t kind, Bytes payload) override {
    world().check_alive();
    if (world().has_faults && !line_->is_cut && world().one_in(200)) {
      ++world().faults["cut link"];
      world().note("FAULT: cut link");
      for (auto& frames : line_->frames) frames.resize(world().below(frames.size() + 1));
      cut();
    }
    if (!line_->is_cut) line_->frames.at(1 - side_).emplace_back(kind, payload);
    world().announce_news();
  }

  std::optional<Frame> receive(Duration /*longest_silence*/) override {
    auto& frames = line_->frames.at(side_);
    if (frames.empty() && line_->is_cut) throw Error{Code::kConnectionLost, "it closed the connection", ""};
    if (frames.empty()) return std::nullopt;
    in_hand_ = std::move(frames.front());
    frames.pop_front();
    return Frame{in_hand_.first, in_hand_.second};
  }

  std::size_t unsent_bytes() const override { return 0; }
  std::vector<std::string> peer_names() override { return {}; }

 private:
  void cut() {
    line_->is_cut = true;
    world().announce_news();
  }

  std::shared_ptr<Line> line_;
  std::size_t side_;
  std::pair<std::uint8_t, std::string> in_hand_;
};

}  // namespace

void simulation::await_connection() {
  while (!waiting) world().sleep(1s);
}

void simulation::forget_connections() { waiting.reset(); }

namespace net {

struct Network::State {};

TlsFiles TlsFiles::of(const Home& /*home*/) { return {}; }
Network::Network(std::initializer_list<int> /*watched_fds*/) {}
Network::~Network() = default;
void Network::wait(Duration timeout) { world().sleep(timeout); }

std::unique_ptr<Link> Network::connect(const std::string& /*host*/, std::uint16_t /*port*/,
                                       const std::optional<TlsFiles>& /*tls*/) {
  world().announce_news();
  return std::make_unique<End>(waiting = std::make_shared<Line>(), 0);
}

std::unique_ptr<Link> Network::adopt(UniqueFd /*accepted*/, const std::optional<TlsFiles>& /*tls*/) {
  return std::make_unique<End>(std::exchange(waiting, nullptr), 1);
}

}  // namespace net
}  // namespace redogate
