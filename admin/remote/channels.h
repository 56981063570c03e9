// Several conversations over one link, each for a thread of its own.
//
// A thread of this class tends the link, so it stays alive while the others wait for a database. A channel may have a
// window of bytes on their way, and gets it back as they are read: so memory is bounded, and none holds another up.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "common/base/waiting.h"
#include "common/net/network.h"

namespace redogate::admin {

// The payload of a data frame.
struct Packet {
  enum class Kind : std::uint8_t { kBytes, kTaken, kClosed };

  static Packet read(Bytes payload);  // Throws Malformed.

  Kind kind = Kind::kBytes;
  std::uint32_t channel = 0;
  std::uint32_t taken = 0;  // How many more bytes have been read.
  Bytes bytes{};
};

class Channels {
 public:
  using Connect = std::function<std::unique_ptr<net::Link>(net::Network&)>;

  Channels(const Connect& connect, bool compress, Duration longest_silence);
  ~Channels();

  void break_off();  // Whoever waits on a channel, now or later, gets an Error.

 private:
  friend class Channel;

  struct State {
    std::deque<std::string> arrived{};
    std::size_t read_of_first = 0;
    std::size_t unread = 0;
    std::size_t on_the_way = 0;
    bool is_closed_here = false;
    bool is_closed_there = false;
  };

  void tend_link();
  void take(const Packet& packet);
  void queue(const Packet& packet);  // With the mutex held.
  void fail(const Error& error);

  void write(std::uint32_t channel, Bytes bytes);
  void read(std::uint32_t channel, std::size_t size, std::string& into);
  void close(std::uint32_t channel);

  const bool compress_;
  const Duration longest_silence_;
  Signal has_output_;
  net::Network network_{has_output_.fd()};
  std::unique_ptr<net::Link> link_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::uint32_t, State> states_;
  std::deque<std::string> outbox_;
  std::size_t outbox_bytes_ = 0;
  std::optional<Error> failure_;
  std::jthread thread_;
};

// Both ends make one with the same number, which is not used again. Once the other end has destroyed its own, or the
// link has ended, these throw an Error.
class Channel {
 public:
  Channel(Channels& all, std::uint32_t number) : all_{all}, number_{number} {}
  Channel(const Channel&) = delete;
  ~Channel() { all_.close(number_); }

  std::uint32_t number() const { return number_; }
  void send(Bytes message);
  std::string receive();

 private:
  Channels& all_;
  std::uint32_t number_;
};

}  // namespace redogate::admin
