#include "admin/remote/channels.h"

#include <algorithm>

#include "common/net/pump_protocol.h"

namespace redogate::admin {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kChannelWindowBytes = 4 * kMiB;
constexpr std::size_t kLargestPacketBytes = 256 * kKiB;
constexpr std::size_t kMostBytesUnsent = 4 * kMiB;
constexpr std::size_t kMostChannels = 256;
constexpr std::uint64_t kLargestMessageBytes = trail::kLargestRowBytes + 64 * kMiB;

Error channel_closed() { return {Code::kConnectionLost, "the other home has ended its part of the command", ""}; }

}  // namespace

Packet Packet::read(Bytes payload) {
  ByteReader reader{payload};
  Packet packet{Kind{reader.read<std::uint8_t>("a packet's kind")}, reader.read<std::uint32_t>("a channel")};
  if (packet.kind > Kind::kClosed) throw Malformed{"a packet is of no known kind"};
  if (packet.kind == Kind::kTaken) packet.taken = reader.read<std::uint32_t>("a count of bytes");
  if (packet.kind == Kind::kBytes) packet.bytes = reader.take(std::max<std::size_t>(reader.rest().size(), 1), "bytes");
  reader.expect_end("a packet");
  return packet;
}

Channels::Channels(const Connect& connect, bool compress, Duration longest_silence)
    : compress_{compress},
      longest_silence_{longest_silence},
      link_{connect(network_)},
      thread_{[this] { tend_link(); }} {}

Channels::~Channels() { break_off(); }

void Channels::break_off() { fail(channel_closed()); }

void Channels::fail(const Error& error) {
  const std::lock_guard lock{mutex_};
  if (!failure_) failure_ = error;
  changed_.notify_all();
  has_output_.raise();
}

void Channels::tend_link() {
  try {
    net::DataCodec codec;
    for (;; network_.wait(250ms)) {
      std::deque<std::string> packets;
      {
        const std::lock_guard lock{mutex_};
        has_output_.lower();
        if (failure_) return;
        if (!outbox_.empty() && link_->unsent_bytes() < kMostBytesUnsent) {
          packets.swap(outbox_);
          outbox_bytes_ = 0;
          changed_.notify_all();
        }
      }
      for (const std::string& packet : packets) codec.send(*link_, packet, compress_);
      while (const auto frame = link_->receive(longest_silence_)) {
        if (net::Say{frame->kind} == net::Say::kRefusal) throw net::read_refusal(frame->payload);
        take(Packet::read(codec.read(*frame)));
      }
    }
  } catch (const Error& error) {
    fail({error.code(), "the link between the two homes ended: " + std::string{error.cause()},
          "See that the manager runs, and give the command again."});
  } catch (const std::exception& malformed) {
    fail({Code::kPeerMalformed, malformed.what(), "See that both homes have the same release of Redogate."});
  }
}

void Channels::take(const Packet& packet) {
  const std::lock_guard lock{mutex_};
  State& state = states_[packet.channel];
  if (states_.size() > kMostChannels) throw Malformed{"it has opened too many channels"};
  if (packet.taken > state.on_the_way) throw Malformed{"it acknowledges what was not sent"};
  state.on_the_way -= packet.taken;
  if (packet.kind == Packet::Kind::kBytes && !state.is_closed_here) {
    state.unread += packet.bytes.size();
    if (state.unread > kChannelWindowBytes) throw Malformed{"it sends more than it may"};
    state.arrived.emplace_back(packet.bytes);
  }
  state.is_closed_there |= packet.kind == Packet::Kind::kClosed;
  if (state.is_closed_here && state.is_closed_there) states_.erase(packet.channel);
  changed_.notify_all();
}

void Channels::queue(const Packet& packet) {
  ByteBuffer head;
  head.put(static_cast<std::uint8_t>(packet.kind));
  head.put(packet.channel);
  if (packet.kind == Packet::Kind::kTaken) head.put(packet.taken);
  outbox_bytes_ += outbox_.emplace_back(head.view()).append(packet.bytes).size();
  has_output_.raise();
}

void Channels::write(std::uint32_t channel, Bytes bytes) {
  std::unique_lock lock{mutex_};
  State& state = states_[channel];
  for (Bytes piece; !(piece = bytes.substr(0, kLargestPacketBytes)).empty(); bytes.remove_prefix(piece.size())) {
    changed_.wait(lock, [&] {
      const bool has_room = state.on_the_way + piece.size() <= kChannelWindowBytes && outbox_bytes_ < kMostBytesUnsent;
      return has_room || failure_ || state.is_closed_there;
    });
    if (failure_ || state.is_closed_there) throw failure_.value_or(channel_closed());
    state.on_the_way += piece.size();
    queue({.channel = channel, .bytes = piece});
  }
}

void Channels::read(std::uint32_t channel, std::size_t size, std::string& into) {
  std::unique_lock lock{mutex_};
  State& state = states_[channel];
  while (size > 0) {
    changed_.wait(lock, [&] { return state.unread > 0 || failure_ || state.is_closed_there; });
    if (state.unread == 0) throw failure_.value_or(channel_closed());
    const std::string& first = state.arrived.front();
    const Bytes piece = Bytes{first}.substr(state.read_of_first, size);
    into += piece;
    size -= piece.size();
    state.unread -= piece.size();
    state.read_of_first += piece.size();
    if (state.read_of_first < first.size()) continue;
    queue({Packet::Kind::kTaken, channel, static_cast<std::uint32_t>(std::exchange(state.read_of_first, 0))});
    state.arrived.pop_front();
  }
}

void Channels::close(std::uint32_t channel) {
  const std::lock_guard lock{mutex_};
  State& state = states_[channel];
  state = {.on_the_way = state.on_the_way, .is_closed_here = true, .is_closed_there = state.is_closed_there};
  if (state.is_closed_there) states_.erase(channel);
  queue({Packet::Kind::kClosed, channel});
}

void Channel::send(Bytes message) {
  ByteBuffer size;
  size.put<std::uint64_t>(message.size());
  all_.write(number_, size.view());
  all_.write(number_, message);
}

std::string Channel::receive() {
  std::string message;
  all_.read(number_, sizeof(std::uint64_t), message);
  const auto size = load<std::uint64_t>(message.data());
  if (size > kLargestMessageBytes) throw Malformed{"a message is larger than the limit"};
  message.clear();
  all_.read(number_, size, message);
  return message;
}

}  // namespace redogate::admin
