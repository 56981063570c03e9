#include "common/daemon/control_socket.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>

#include <algorithm>
#include <array>

#include "common/base/byte_reader.h"
#include "common/daemon/mailbox.h"
#include "common/daemon/status.h"

namespace redogate {
namespace {

// A socket's address is short, and a home's path need not be. So the socket is reached through its open folder.
class Address {
 public:
  explicit Address(const Path& socket) : folder_{::open(socket.parent_path().c_str(), O_PATH | O_CLOEXEC)} {
    if (!folder_.valid()) throw_system_error(errno, "open", socket.parent_path().string());
    const std::string path = socket.native().size() < sizeof address_.sun_path
                                 ? socket.native()
                                 : fmt::format("/proc/self/fd/{}/{}", folder_.get(), socket.filename().string());
    path.copy(address_.sun_path, sizeof address_.sun_path - 1);
  }

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }
  static constexpr socklen_t kSize = sizeof(sockaddr_un);

 private:
  UniqueFd folder_;
  sockaddr_un address_{.sun_family = AF_UNIX, .sun_path = {}};
};

UniqueFd new_socket() {
  UniqueFd socket{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  if (!socket.valid()) throw_system_error(errno, "create", "a socket");
  return socket;
}

Reply decode(Bytes encoded) {
  ByteReader reader{encoded};
  Reply reply;
  if (const auto code = reader.read<std::int32_t>("the outcome"); code != 0) reply.failure = Code{code};
  reply.text = reader.read_string("the text");
  reply.json = reader.read_string("the JSON");
  return reply;
}

}  // namespace

UniqueFd listen_for_requests(const Home& home, const std::string& group) {
  constexpr int kBacklog = 16;
  const Path path = home.socket_file(group);
  home.files().remove(path);
  UniqueFd socket = new_socket();
  // Nobody can connect before listen(), so the mode is right in time.
  if (::bind(socket.get(), Address{path}.get(), Address::kSize) != 0 || ::chmod(path.c_str(), S_IRUSR | S_IWUSR) != 0 ||
      ::listen(socket.get(), kBacklog) != 0) {
    throw_system_error(errno, "listen on", path.string());
  }
  return socket;
}

bool is_trusted_peer(int connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         (peer.uid == ::geteuid() || peer.uid == 0);
}

std::string encode(const Reply& reply) {
  ByteBuffer out;
  out.put(reply.failure ? static_cast<std::int32_t>(*reply.failure) : 0);
  out.put_string(reply.text);
  out.put_string(reply.json);
  return std::string{out.view()};
}

Reply send_request(const Home& home, const Group& group, std::string_view request, Duration patience) {
  const auto failure = [&](std::string_view what) {
    return Error{Code::kCommand, fmt::format("{} {}", to_string(group), what),
                 fmt::format("See INFO {0} and VIEW REPORT {0}.", group.name)};
  };
  if (request.size() > kLargestRequestBytes)
    throw failure(fmt::format("takes no request longer than the limit of {} bytes", kLargestRequestBytes));
  if (const auto reply = send_request_by_mail(home, group, request, patience)) return *reply;
  const Path path = home.socket_file(group.name);
  const UniqueFd socket = new_socket();
  // Once the queue of a paused daemon is full, connecting waits.
  const timeval limit{.tv_sec = patience / std::chrono::seconds{1},
                      .tv_usec = std::max<long>((patience % std::chrono::seconds{1}).count(), 1)};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  if (::connect(socket.get(), Address{path}.get(), Address::kSize) != 0) {
    if (errno == EAGAIN) throw failure(fmt::format("has not answered in {}", format_duration(patience)));
    if (errno == ENOENT || errno == ECONNREFUSED) throw failure("is not running");
    throw_system_error(errno, "connect to", path.string());
  }
  ::send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL);  // A failure shows as a missing reply.
  ::shutdown(socket.get(), SHUT_WR);

  std::string encoded;
  for (std::array<char, 16 * kKiB> piece;;) {
    if (!wait_until_readable({socket.get()}, patience)) {
      const std::string problem = read_status(home, group.name).problem;
      throw failure(fmt::format("has not answered in {}; it may still carry the request out{}",
                                format_duration(patience), problem.empty() ? "" : ". It is waiting: " + problem));
    }
    const ssize_t size = ::read(socket.get(), piece.data(), piece.size());
    if (size <= 0) break;
    encoded.append(piece.data(), static_cast<std::size_t>(size));
  }
  try {
    Reply reply = decode(encoded);
    if (reply.failure) throw Error{*reply.failure, reply.text, ""};
    return reply;
  } catch (const Malformed&) {
    throw failure("ended without answering");
  }
}

}  // namespace redogate
