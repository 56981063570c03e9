#include "common/base/waiting.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "common/base/error.h"

namespace redogate {

bool wait_until_readable(std::initializer_list<int> fds, Duration timeout) {
  std::array<pollfd, 8> polled{};
  invariant(fds.size() <= polled.size(), "few descriptors are waited for at once");
  std::ranges::transform(fds, polled.begin(), [](int fd) { return pollfd{.fd = fd, .events = POLLIN, .revents = 0}; });
  const auto micros = std::max(timeout, Duration{}).count();
  const timespec limit{.tv_sec = micros / 1'000'000, .tv_nsec = micros % 1'000'000 * 1000};
  const int ready = ::ppoll(polled.data(), fds.size(), &limit, nullptr);
  if (ready < 0 && errno != EINTR) throw_system_error(errno, "wait for", "input");
  return ready > 0;
}

Signal::Signal() : fd_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)} {
  if (!fd_.valid()) throw_system_error(errno, "create", "an event descriptor");
}

void Signal::raise() {
  raised_.store(true, std::memory_order_release);
  ::eventfd_write(fd_.get(), 1);
}

void Signal::lower() {
  eventfd_t count = 0;
  ::eventfd_read(fd_.get(), &count);
  raised_.store(false, std::memory_order_release);
}

bool Signal::wait_for(Duration duration) const {
  wait_until_readable({fd()}, duration);
  return raised();
}

DirectoryWatch::DirectoryWatch(const Path& directory) : fd_{::inotify_init1(IN_CLOEXEC | IN_NONBLOCK)} {
  if (fd_.valid()) ::inotify_add_watch(fd_.get(), directory.c_str(), IN_MODIFY | IN_CREATE | IN_MOVED_TO);
}

bool DirectoryWatch::clear() {
  std::array<char, 4096> events;
  bool any = false;
  while (fd_.valid() && ::read(fd_.get(), events.data(), events.size()) > 0) any = true;
  return any;
}

}  // namespace redogate
