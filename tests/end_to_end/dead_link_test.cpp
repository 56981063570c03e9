// Links that die without a word, and peers that only look as if they had.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <linux/filter.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <list>
#include <mutex>
#include <thread>

#include "common/base/tcp_watch.h"
#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

// `act` is bind or connect.
UniqueFd loopback_socket(std::uint16_t port, int (*act)(int, const sockaddr*, socklen_t)) {
  UniqueFd socket{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  if (act(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    throw_system_error(errno, "open", "a socket");
  return socket;
}

struct LoopbackListener {
  LoopbackListener() { ::listen(socket.get(), SOMAXCONN); }
  UniqueFd accept() const { return UniqueFd{::accept4(socket.get(), nullptr, nullptr, SOCK_CLOEXEC)}; }

  std::uint16_t port = free_port();
  UniqueFd socket = loopback_socket(port, ::bind);
};

struct WatchedLink {
  void fill() const {
    for (const std::string bytes(65536, 'x'); ::send(near.get(), bytes.data(), bytes.size(), MSG_DONTWAIT) > 0;)
      continue;
  }
  void set_at_far_end(int level, int option, int value) const {
    ::setsockopt(far.get(), level, option, &value, sizeof value);
  }
  void die() const {
    sock_filter take_nothing{BPF_RET | BPF_K, 0, 0, 0};
    const sock_fprog program{1, &take_nothing};
    ASSERT_EQ(::setsockopt(far.get(), SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program), 0);
    set_at_far_end(SOL_SOCKET, SO_KEEPALIVE, 0);
  }
  bool is_dead() { return watch.is_dead(near.get()); }

  LoopbackListener listener;
  UniqueFd near = loopback_socket(listener.port, ::connect);
  UniqueFd far = listener.accept();
  TcpWatch watch{3s};
};

TEST(DeadLinks, AFullWindowIsNoDeathButSilenceIs) {
  WatchedLink unacknowledged;
  WatchedLink full;
  WatchedLink full_with_keepalives;
  for (const int option : {TCP_KEEPIDLE, TCP_KEEPINTVL}) full_with_keepalives.set_at_far_end(IPPROTO_TCP, option, 1);
  full_with_keepalives.set_at_far_end(SOL_SOCKET, SO_KEEPALIVE, 1);
  full.fill();
  full_with_keepalives.fill();
  const std::array links{&unacknowledged, &full, &full_with_keepalives};
  for (int look = 0; look < 50; ++look, std::this_thread::sleep_for(100ms)) {
    for (WatchedLink* link : links) ASSERT_FALSE(link->is_dead());
  }
  for (const WatchedLink* link : links) link->die();
  unacknowledged.fill();
  wait_for("all to be given up", [&] { return std::ranges::count_if(links, &WatchedLink::is_dead) == 3; });
}

// A TCP proxy that can lose one side of each link, and keep the other open.
class ForgetfulProxy {
 public:
  enum class Side : std::uint8_t { kClient, kServer };

  explicit ForgetfulProxy(const Database& database) : database_{database} {}

  std::string conninfo() const {
    return fmt::format("host=127.0.0.1 port={} user=postgres dbname={}", listener_.port, database_.name);
  }
  void lose(Side side) {
    const std::lock_guard lock{mutex_};
    for (auto& ends : links_) kept_.push_back(std::move(ends[side == Side::kClient ? 1 : 0]));
    links_.clear();
  }

 private:
  static bool pass_on(const UniqueFd& from, const UniqueFd& to) {
    std::array<char, 65536> bytes{};
    const ssize_t size = ::recv(from.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
    if (size > 0) ::send(to.get(), bytes.data(), static_cast<std::size_t>(size), MSG_NOSIGNAL);
    return size > 0 || (size < 0 && errno == EAGAIN);
  }
  void work(const std::stop_token& done) {
    while (!done.stop_requested()) {
      const bool has_caller = wait_until_readable({listener_.socket.get()}, 1ms);
      const std::lock_guard lock{mutex_};
      if (has_caller) links_.push_back({listener_.accept(), loopback_socket(database_.cluster->port(), ::connect)});
      links_.remove_if([](const auto& ends) { return !pass_on(ends[0], ends[1]) || !pass_on(ends[1], ends[0]); });
    }
  }

  const Database& database_;
  LoopbackListener listener_;
  std::mutex mutex_;
  std::list<std::array<UniqueFd, 2>> links_;
  std::vector<UniqueFd> kept_;
  std::jthread thread_{[this](const std::stop_token& done) { work(done); }};
};

TEST(DeadLinks, AReplicatGoesOnWhicheverSideAProxyLoses) {
  for (const auto side : {ForgetfulProxy::Side::kClient, ForgetfulProxy::Side::kServer}) {
    const Pair pair;
    ForgetfulProxy proxy{pair.target};
    postgres::Connection holder = pair.target.connect();
    holder.execute("BEGIN;" + ledger_rows(1, 1));
    pair.source.sql(ledger_rows(1, 3));
    pair.home.once("ext");
    pair.home.replicat_parameters(proxy.conninfo(), "NOBATCHSQL");
    const Process replicat{pair.home.daemon("rep")};
    wait_for("it to hold its checkpoint's row", [&] {
      return pair.target.sql("SELECT count(*) FROM pg_locks WHERE NOT granted AND locktype = 'transactionid'") == "1";
    });
    proxy.lose(side);
    holder.execute("ROLLBACK");
    pair.wait_until_equal();
    EXPECT_THAT(replicat.errors_so_far(), testing::HasSubstr("lost the connection"));
  }
}

TEST(DeadLinks, TheServersLastWordsAreKept) {
  const Database database = Cluster::shared_target().create();
  postgres::Connection connection = database.connect();
  database.sql(fmt::format("SELECT pg_terminate_backend({}, 20000)", connection.session().process));
  const auto look_until_it_fails = [&] {
    for (int look = 0; look < 5; ++look) connection.take_input(true);
  };
  EXPECT_THAT(look_until_it_fails, testing::ThrowsMessage<Error>(testing::HasSubstr("administrator command")));
}

}  // namespace
}  // namespace redogate::test
