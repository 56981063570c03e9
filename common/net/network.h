// TCP links that carry frames, with mutual TLS 1.3 unless told otherwise. All of one Network is for one thread.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/unique_fd.h"
#include "common/daemon/home.h"

namespace redogate::net {

inline constexpr std::size_t kLargestFrameBytes = 2 * kMiB;

struct TlsFiles {
  static TlsFiles of(const Home& home);  // Throws if they cannot be used.

  Path certificate;
  Path key;
  Path authority;
};

// It must not outlive its Network. Destroying it closes the connection.
class Link {
 public:
  struct Frame {
    std::uint8_t kind;  // Never 0, which only says that the peer is alive.
    Bytes payload;      // It lives until the Network next waits.
  };

  virtual ~Link() = default;

  virtual void send(std::uint8_t kind, Bytes payload) = 0;
  virtual std::size_t unsent_bytes() const = 0;
  // Nothing for now; or, once all that came has been taken, the Error that ended the link: kConnectionLost,
  // also after that much silence; kTls; or kPeerMalformed. It has to be called at least once a second.
  virtual std::optional<Frame> receive(Duration longest_silence) = 0;
  virtual std::vector<std::string> peer_names() = 0;         // In its certificate.
  virtual bool was_closed_by_peer() const { return false; }  // And did not break or fall silent.
};

class Network {
 public:
  explicit Network(std::initializer_list<int> watched_fds);
  ~Network();

  std::unique_ptr<Link> connect(const std::string& host, std::uint16_t port, const std::optional<TlsFiles>& tls);
  std::unique_ptr<Link> adopt(UniqueFd accepted, const std::optional<TlsFiles>& tls);
  void listen(const std::string& address, std::uint16_t port,
              std::function<void(UniqueFd, std::string address)> on_accept);

  // Does what is ready; if nothing is, it waits for that or for a watched descriptor, this long at most.
  void wait(Duration timeout);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace redogate::net
