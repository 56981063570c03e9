// delay_proxy LISTEN CONNECT MICROSECONDS [MEGABITS]: joins two sockets, and holds what passes either way for that long
// and to that rate. Each is the path of a Unix socket, or a port on loopback.
#include <netinet/in.h>
#include <netinet/tcp.h>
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
constexpr int kOn = 1;

struct Line {
  std::chrono::microseconds delay;
  std::size_t megabits;  // Zero for no limit.
};

// `act` is bind or connect. Negative if it fails.
int open_socket(const std::string& place, int (*act)(int, const sockaddr*, socklen_t)) {
  const bool is_port = place.find_first_not_of("0123456789") == std::string::npos;
  sockaddr_un path{.sun_family = AF_UNIX, .sun_path = {}};
  place.copy(path.sun_path, sizeof path.sun_path - 1);
  const sockaddr_in port{
      AF_INET, htons(static_cast<std::uint16_t>(is_port ? std::stoi(place) : 0)), {htonl(INADDR_LOOPBACK)}, {}};
  const int fd = ::socket(is_port ? AF_INET : AF_UNIX, SOCK_STREAM, 0);
  ::setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &kOn, sizeof kOn);
  ::setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &kOn, sizeof kOn);
  if ((is_port ? act(fd, reinterpret_cast<const sockaddr*>(&port), sizeof port)
               : act(fd, reinterpret_cast<const sockaddr*>(&path), sizeof path)) == 0)
    return fd;
  ::close(fd);
  return -1;
}

void relay(int from, int to, Line line) {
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
  Clock::time_point free_at{};
  for (ssize_t size = 1; size > 0;) {
    size = std::max<ssize_t>(::read(from, buffer.data(), buffer.size()), 0);
    std::unique_lock lock{mutex};
    changed.wait(lock, [&] { return held.size() < kMostPiecesHeld; });
    free_at = std::max(free_at, Clock::now());
    if (line.megabits > 0) free_at += std::chrono::nanoseconds{static_cast<std::size_t>(size) * 8000 / line.megabits};
    held.emplace_back(free_at + line.delay, std::string{buffer.data(), static_cast<std::size_t>(size)});
    changed.notify_all();
  }
}

void serve(int client, const std::string& place, Line line) {
  if (const int server = open_socket(place, ::connect); server >= 0) {
    std::jthread back{relay, server, client, line};
    relay(client, server, line);
    back.join();
    ::close(server);
  }
  ::close(client);
}

}  // namespace

int main(int count, char** words) {
  if (count != 4 && count != 5) {
    std::fputs("usage: delay_proxy LISTEN CONNECT MICROSECONDS [MEGABITS]\n", stderr);
    return 2;
  }
  const Line line{std::chrono::microseconds{std::stol(words[3])}, count == 5 ? std::stoul(words[4]) : 0};
  if (const int listener = open_socket(words[1], ::bind); listener >= 0 && ::listen(listener, SOMAXCONN) == 0) {
    for (int client = 0; (client = ::accept(listener, nullptr, nullptr)) >= 0;)
      std::thread{serve, client, std::string{words[2]}, line}.detach();
  }
  std::perror(words[1]);
  return 1;
}
