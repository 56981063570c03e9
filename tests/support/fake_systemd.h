// Stands in for systemd's end of NOTIFY_SOCKET.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>

#include "common/base/error.h"
#include "common/base/unique_fd.h"
#include "tests/support/process.h"

namespace redogate::test {

class FakeSystemd {
 public:
  FakeSystemd() {
    sockaddr_un address{AF_UNIX, {}};
    path().copy(address.sun_path, sizeof address.sun_path - 1);
    if (::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
      throw_system_error(errno, "bind", path());
  }

  Variables variables() const { return {{"NOTIFY_SOCKET", path()}, {"WATCHDOG_USEC", "4000000"}}; }
  // Since the last call. The socket holds only ten messages, and then the daemon has to wait.
  bool was_fed() const {
    bool fed = false;
    for (std::array<char, 4096> news{}; ::recv(socket_.get(), news.data(), news.size() - 1, MSG_DONTWAIT) > 0;
         news = {})
      fed |= has(news.data(), "WATCHDOG=1");
    return fed;
  }

 private:
  std::string path() const { return folder_ / "notify"; }

  ScratchFolder folder_;
  UniqueFd socket_{::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
};

}  // namespace redogate::test
