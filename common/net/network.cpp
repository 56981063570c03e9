#include "common/net/network.h"

#include <fmt/core.h>
#include <openssl/x509v3.h>

#include <boost/asio/connect.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <list>
#include <random>

#include "common/base/random_id.h"
#include "common/base/tcp_watch.h"
#include "common/base/text.h"
#include "common/daemon/site_settings.h"

namespace redogate::net {
namespace {

namespace asio = boost::asio;
namespace ssl = asio::ssl;
using namespace std::chrono_literals;
using Tcp = asio::ip::tcp;
using Failure = boost::system::error_code;

constexpr std::size_t kFrameHeaderBytes = 5;
constexpr std::size_t kReadBytes = 256 * kKiB;
constexpr std::size_t kMostBytesUnread = kLargestFrameBytes + kFrameHeaderBytes;
constexpr std::size_t kTlsRecordsPerKey = 1024;

ssl::context context_of(const std::optional<TlsFiles>& tls) {
  ssl::context context{ssl::context::tlsv13};
  if (!tls) return context;
  const Path* file = &tls->authority;
  try {
    context.set_password_callback([](std::size_t, ssl::context::password_purpose) { return ""; });
    context.load_verify_file(*file);
    context.use_certificate_chain_file(*(file = &tls->certificate));
    context.use_private_key_file(*(file = &tls->key), ssl::context::pem);
    // Loading compares only a key of the certificate's algorithm.
    if (SSL_CTX_check_private_key(context.native_handle()) != 1)
      throw Error{Code::kTls, fmt::format("{} is not the key of {}", file->string(), tls->certificate.string()),
                  "Bring both files from one ADD CERTIFICATES, or name a pair under tls in redogate.yaml."};
  } catch (const boost::system::system_error& failure) {
    std::error_code ignored;
    throw Error{
        Code::kTls,
        fmt::format("cannot use {} for TLS: {}", file->string(),
                    std::filesystem::exists(*file, ignored) ? failure.code().message() : "there is no such file"),
        "Run ADD CERTIFICATES in rgsci, or name your own under tls in redogate.yaml."};
  }
  context.set_verify_mode(ssl::verify_peer | ssl::verify_fail_if_no_peer_cert);
  SSL_CTX_set_num_tickets(context.native_handle(), 0);
  return context;
}

// Pending operations share it, so it outlives its Link until they have ended.
struct Connection : std::enable_shared_from_this<Connection> {
  Connection(asio::io_context& io, const std::optional<TlsFiles>& tls)
      : has_tls{tls.has_value()}, context{context_of(tls)}, stream{io, context}, resolver{io} {}

  template <typename Work>
  auto then(Work work) {
    return [self = shared_from_this(), work](Failure error, const auto&... results) -> void {
      if (error) self->fail(error);
      if (!error && !self->is_closed) work(*self, results...);
    };
  }

  void fail(Failure error) {
    if (failure) return;
    const long verdict = SSL_get_verify_result(stream.native_handle());
    // Once frames have come, the certificates were good.
    if (error.category() == asio::error::get_ssl_category() && !has_heard) {
      failure.emplace(
          Code::kTls,
          verdict != X509_V_OK ? fmt::format("its certificate is refused: {}", X509_verify_cert_error_string(verdict))
                               : "the TLS handshake failed: " + error.message(),
          "Both ends need certificates of one authority, and the receiver's must have the name in RMTHOST.");
      return;
    }
    was_closed = error == asio::error::eof || error == ssl::error::stream_truncated;
    failure.emplace(Code::kConnectionLost, was_closed ? "it closed the connection" : error.message(), "");
  }

  void shake_hands(ssl::stream_base::handshake_type side) {
    Failure ignored;
    stream.next_layer().set_option(Tcp::no_delay{true}, ignored);  // NOLINT(bugprone-unused-return-value)
    probe_often(stream.next_layer().native_handle());
    if (side == ssl::stream_base::server) watch.emplace();
    const auto begin = [](Connection& self) {
      self.is_ready = true;
      self.read();
      self.write();
    };
    if (has_tls) {
      stream.async_handshake(side, then(begin));
    } else {
      begin(*this);
    }
  }

  void read() {
    if (!is_ready || is_reading || failure || inbox.size() - taken >= kMostBytesUnread) return;
    is_reading = true;
    const auto done = then([](Connection& self, std::size_t size) {
      self.is_reading = false;
      self.has_heard = true;
      self.last_heard = steady_clock();
      self.inbox.erase_front(std::exchange(self.taken, 0));
      self.inbox.append({self.piece.data(), size});
      self.read();
    });
    if (has_tls) {
      stream.async_read_some(asio::buffer(piece), done);
    } else {
      stream.next_layer().async_read_some(asio::buffer(piece), done);
    }
  }

  void write() {
    if (!is_ready || !writing.empty() || outbox.empty() || failure) return;
    std::swap(writing, outbox);
    const auto done = then([](Connection& self, std::size_t) {
      self.writing.reset(8 * kMiB);
      self.write();
    });
    const auto bytes = asio::buffer(writing.data(), writing.size());
    if (has_tls) {
      renew_worn_key(bytes.size());
      asio::async_write(stream, bytes, done);
    } else {
      asio::async_write(stream.next_layer(), bytes, done);
    }
  }

  // TLS 1.3 limits the records under one key, a link lasts for months, and OpenSSL leaves the renewal to us.
  void renew_worn_key(std::size_t bytes_to_send) {
    records_under_key += 1 + bytes_to_send / SSL3_RT_MAX_PLAIN_LENGTH;
    if (records_under_key >= kTlsRecordsPerKey &&
        SSL_key_update(stream.native_handle(), SSL_KEY_UPDATE_NOT_REQUESTED) == 1)
      records_under_key = 0;
  }

  // The end that connects has its own limit of silence. The other must have patience with a peer that is only busy.
  bool is_dead() {
    if (!watch || steady_clock() < next_look) return false;
    next_look = steady_clock() + 1s;
    return watch->is_dead(stream.next_layer().native_handle());
  }

  bool has_tls;
  std::optional<TcpWatch> watch;
  Instant next_look{};
  std::size_t records_under_key = 0;
  ssl::context context;
  ssl::stream<Tcp::socket> stream;
  Tcp::resolver resolver;
  bool is_ready = false;
  bool is_reading = false;
  bool is_closed = false;
  bool has_heard = false;
  std::optional<Error> failure;
  bool was_closed = false;  // That failure is that the peer closed it.
  Instant last_heard = steady_clock();
  Instant last_sent = steady_clock();
  std::vector<char> piece = std::vector<char>(kReadBytes);
  ByteBuffer inbox;
  std::size_t taken = 0;
  ByteBuffer outbox;
  ByteBuffer writing;
};

class FrameLink final : public Link {
 public:
  explicit FrameLink(std::shared_ptr<Connection> connection) : to_{std::move(connection)} {}
  ~FrameLink() override {
    Failure ignored;
    to_->is_closed = true;
    to_->resolver.cancel();
    to_->stream.next_layer().close(ignored);  // NOLINT(bugprone-unused-return-value)
  }

  void send(std::uint8_t kind, Bytes payload) override {
    invariant(payload.size() <= kLargestFrameBytes, "a frame is within its limit");
    to_->outbox.put(static_cast<std::uint32_t>(payload.size()));
    to_->outbox.put(kind);
    to_->outbox.append(payload);
    to_->last_sent = steady_clock();
    to_->write();
  }

  std::size_t unsent_bytes() const override { return to_->outbox.size() + to_->writing.size(); }

  std::optional<Frame> receive(Duration longest_silence) override {
    if (to_->is_ready && unsent_bytes() == 0 && steady_clock() - to_->last_sent >= 1s) send(0, "");
    for (Bytes left; (left = to_->inbox.view().substr(to_->taken)).size() >= kFrameHeaderBytes;) {
      const Frame frame{load<std::uint8_t>(left.data() + 4),
                        left.substr(kFrameHeaderBytes, load<std::uint32_t>(left.data()))};
      const std::size_t size = load<std::uint32_t>(left.data());
      if (size > kLargestFrameBytes)
        throw Error{Code::kPeerMalformed,
                    fmt::format("it sent a frame of {} bytes, and the limit is {}", size, kLargestFrameBytes),
                    "Check the port, and that both ends or neither have CLEARTEXT."};
      if (frame.payload.size() < size) break;
      to_->taken += kFrameHeaderBytes + size;
      if (frame.kind != 0) return frame;
    }
    if (to_->failure) throw Error{*to_->failure};
    if (to_->is_ready && !to_->is_reading) to_->last_heard = steady_clock();  // It was not listened to.
    to_->read();
    if (to_->is_dead())
      throw Error{Code::kConnectionLost, "the link has been dead for " + format_duration(kLongestDeadLink), ""};
    if (steady_clock() - to_->last_heard <= longest_silence) return std::nullopt;
    if (Failure ignored; to_->stream.next_layer().available(ignored) > 0) return std::nullopt;  // We were busy.
    throw Error{Code::kConnectionLost, "it has been silent for " + format_duration(longest_silence), ""};
  }

  bool was_closed_by_peer() const override { return to_->was_closed; }

  std::vector<std::string> peer_names() override {
    std::vector<std::string> names;
    const X509* certificate = to_->has_tls ? SSL_get0_peer_certificate(to_->stream.native_handle()) : nullptr;
    if (certificate == nullptr) return names;
    const std::unique_ptr<GENERAL_NAMES, decltype(&GENERAL_NAMES_free)> all{
        static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)),
        &GENERAL_NAMES_free};
    for (int index = 0; index < sk_GENERAL_NAME_num(all.get()); ++index) {
      int type = 0;
      const auto* value =
          static_cast<const ASN1_STRING*>(GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(all.get(), index), &type));
      if (type != GEN_DNS && type != GEN_IPADD) continue;
      const Bytes bytes{reinterpret_cast<const char*>(ASN1_STRING_get0_data(value)),
                        static_cast<std::size_t>(ASN1_STRING_length(value))};
      std::array<char, INET6_ADDRSTRLEN> address{};
      if (type == GEN_IPADD && (bytes.size() == 4 || bytes.size() == 16))
        ::inet_ntop(bytes.size() == 4 ? AF_INET : AF_INET6, bytes.data(), address.data(), address.size());
      names.push_back(type == GEN_DNS ? to_lower(bytes) : address.data());
    }
    return names;
  }

 private:
  std::shared_ptr<Connection> to_;
};

}  // namespace

TlsFiles TlsFiles::of(const Home& home) {
  const SiteSettings site = read_site_settings(home);
  const TlsFiles files{home.resolve(site.tls_certificate), home.resolve(site.tls_key),
                       home.resolve(site.tls_authority)};
  context_of(files);
  return files;
}

struct Network::State {
  struct Watch {
    asio::posix::stream_descriptor descriptor;
    bool is_armed = false;
  };

  void accept() {
    acceptor.async_accept([this](Failure failure, Tcp::socket socket) {
      std::string address = failure ? "" : socket.remote_endpoint(failure).address().to_string();
      if (address.starts_with("::ffff:")) address.erase(0, 7);
      pause.expires_after(failure ? 100ms : 0ms);
      pause.async_wait([this](Failure) { accept(); });
      if (!failure) on_accept(UniqueFd{socket.release()}, address);
    });
  }

  asio::io_context io{1};
  std::list<Watch> watches;
  Tcp::acceptor acceptor{io};
  asio::steady_timer pause{io};
  std::function<void(UniqueFd, std::string)> on_accept;
};

Network::Network(std::initializer_list<int> watched_fds) : state_{std::make_unique<State>()} {
  for (const int fd : watched_fds) {
    if (fd >= 0) state_->watches.push_back({{state_->io, ::fcntl(fd, F_DUPFD_CLOEXEC, 0)}});
  }
}

Network::~Network() = default;

std::unique_ptr<Link> Network::connect(const std::string& host, std::uint16_t port,
                                       const std::optional<TlsFiles>& tls) {
  const auto connection = std::make_shared<Connection>(state_->io, tls);
  X509_VERIFY_PARAM* expected = SSL_get0_param(connection->stream.native_handle());
  X509_VERIFY_PARAM_set_hostflags(expected, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  // To OpenSSL an empty name means no check, and a leading dot any host of that domain.
  if (host.empty() || host.front() == '.' ||
      (X509_VERIFY_PARAM_set1_ip_asc(expected, host.c_str()) != 1 &&
       X509_VERIFY_PARAM_set1_host(expected, host.c_str(), host.size()) != 1))
    throw Error{Code::kTls, "this is no host name", "Give RMTHOST the receiver's host name or address."};
  connection->resolver.async_resolve(
      host, std::to_string(port), connection->then([](Connection& self, const Tcp::resolver::results_type& found) {
        // An address that drops packets takes all of an attempt's time, so each attempt begins with any.
        std::vector<Tcp::endpoint> addresses{found.begin(), found.end()};
        std::ranges::shuffle(addresses, std::mt19937_64{random_id()});
        asio::async_connect(
            self.stream.next_layer(), addresses,
            self.then([](Connection& joined, const Tcp::endpoint&) { joined.shake_hands(ssl::stream_base::client); }));
      }));
  return std::make_unique<FrameLink>(connection);
}

std::unique_ptr<Link> Network::adopt(UniqueFd accepted, const std::optional<TlsFiles>& tls) {
  const auto connection = std::make_shared<Connection>(state_->io, tls);
  connection->stream.next_layer().assign(Tcp::v6(), accepted.release());
  connection->shake_hands(ssl::stream_base::server);
  return std::make_unique<FrameLink>(connection);
}

void Network::listen(const std::string& address, std::uint16_t port,
                     std::function<void(UniqueFd, std::string)> on_accept) {
  try {
    state_->acceptor = {state_->io, Tcp::endpoint{asio::ip::make_address(address), port}};
  } catch (const boost::system::system_error& failure) {
    throw Error{Code::kReceiver,
                fmt::format("cannot listen on {} port {}: {}", address, port, failure.code().message()),
                "Set another PORT in mgr.prm, or another address under receiver in redogate.yaml."};
  }
  state_->on_accept = std::move(on_accept);
  state_->accept();
}

void Network::wait(Duration timeout) {
  for (State::Watch& watch : state_->watches) {
    if (watch.is_armed) continue;
    watch.is_armed = true;
    watch.descriptor.async_wait(asio::posix::descriptor_base::wait_read, [&watch](Failure) { watch.is_armed = false; });
  }
  state_->io.restart();
  if (timeout > Duration{}) state_->io.run_one_for(timeout);
  state_->io.poll();
}

}  // namespace redogate::net
