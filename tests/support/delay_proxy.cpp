// delay_proxy LISTEN CONNECT MICROSECONDS: joins two Unix sockets, and holds what passes either way for that long.
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <deque>
#include <mutex>
#include <string>
#include <thread>

namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kMostPiecesHeld = 256;

sockaddr_un address_of(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

void relay(int from, int to, std::chrono::microseconds delay) {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::pair<Clock::time_point, std::string>> held;  // An empty piece is the end.
  const std::jthread sender{[&] {
    for (std::unique_lock lock{mutex};; lock.lock()) {
      changed.wait(lock, [&] { return !held.empty(); });
      const auto [due, piece] = std::move(held.front());
      held.pop_front();
      changed.notify_all();
      lock.unlock();
      std::this_thread::sleep_until(due);
      if (piece.empty()) break;
      ::send(to, piece.data(), piece.size(), MSG_NOSIGNAL);
    }
    ::shutdown(to, SHUT_WR);
  }};
  std::array<char, 65536> buffer{};
  for (ssize_t size = 1; size > 0;) {
    size = std::max<ssize_t>(::read(from, buffer.data(), buffer.size()), 0);
    std::unique_lock lock{mutex};
    changed.wait(lock, [&] { return held.size() < kMostPiecesHeld; });
    held.emplace_back(Clock::now() + delay, std::string{buffer.data(), static_cast<std::size_t>(size)});
    changed.notify_all();
  }
}

void serve(int client, sockaddr_un address, std::chrono::microseconds delay) {
  const int server = ::socket(AF_UNIX, SOCK_STREAM, 0);
  if (::connect(server, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
    const std::jthread back{relay, server, client, delay};
    relay(client, server, delay);
  }
  ::close(server);
  ::close(client);
}

}  // namespace

int main(int count, char** words) {
  if (count != 4) {
    std::fputs("usage: delay_proxy LISTEN CONNECT MICROSECONDS\n", stderr);
    return 2;
  }
  const sockaddr_un own = address_of(words[1]);
  const int listener = ::socket(AF_UNIX, SOCK_STREAM, 0);
  if (::bind(listener, reinterpret_cast<const sockaddr*>(&own), sizeof own) == 0 &&
      ::listen(listener, SOMAXCONN) == 0) {
    for (int client = 0; (client = ::accept(listener, nullptr, nullptr)) >= 0;)
      std::thread{serve, client, address_of(words[2]), std::chrono::microseconds{std::stol(words[3])}}.detach();
  }
  std::perror(words[1]);
  return 1;
}
