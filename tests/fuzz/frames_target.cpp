// What a pump and a manager say to each other. An input is the bytes of a connection in clear text.
#include <sys/socket.h>

#include "admin/receiver/access.h"
#include "admin/receiver/incoming_trail.h"
#include "admin/remote/command_host.h"
#include "admin/remote/pumped_source.h"
#include "admin/remote/row_stream.h"
#include "common/net/pump_protocol.h"
#include "common/trail/reader.h"
#include "tests/fuzz/checksums.h"
#include "tests/fuzz/memory_files.h"
#include "tests/fuzz/targets.h"

namespace redogate::fuzz {
namespace {

using namespace std::chrono_literals;
using Frames = std::vector<std::pair<std::uint8_t, std::string>>;

Frames frames_in(Bytes input) {
  std::array<int, 2> ends{};
  expect(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0, "there is a pair of sockets");
  const UniqueFd peer{ends[1]};
  ::send(peer.get(), input.data(), input.size(), MSG_DONTWAIT);
  ::shutdown(peer.get(), SHUT_WR);
  net::Network network{{}};
  const auto link = network.adopt(UniqueFd{ends[0]}, std::nullopt);
  Frames frames;
  try {
    for (;; network.wait(1s)) {
      while (const auto frame = link->receive(60s)) frames.emplace_back(frame->kind, frame->payload);
    }
  } catch (const Error& error) {
    if (error.code() != Code::kConnectionLost) throw;
  }
  return frames;
}

// Their checksums depend on the headers of the files that the manager begins, so each file is mended in its turn.
void append_blocks(admin::IncomingTrail& trail, std::string bytes, std::size_t piece_bytes) {
  for (std::span<char> left = bytes; !left.empty();) {
    std::uint32_t link = trail.end().checksum;
    const Bytes of_file{left.data(), mend_blocks(left, link)};
    for (std::size_t at = 0; at < of_file.size(); at += piece_bytes) trail.append(of_file.substr(at, piece_bytes));
    left = left.subspan(of_file.size());
  }
}

void act_as_manager(const Frames& frames) {
  static net::DataCodec codec;
  MemoryFiles files;
  const net::OpenRequest request = net::read_open(frames.front().second);
  const Path path = admin::allowed_trail({files, "/home"}, {}, {"127.0.0.1"}, request.trail);
  expect(path.parent_path() == "/home/dirdat", "a pump writes only into dirdat");
  std::string blocks;
  for (const auto& [kind, payload] : std::span{frames}.subspan(1)) {
    if (blocks.size() < net::kLargestDataBytes) blocks += codec.read({kind, payload});
  }
  admin::IncomingTrail trail{files, path, request.identity};
  append_blocks(trail, blocks, frames.back().second.size() + 1);
  const admin::IncomingTrail reopened{files, path, request.identity};
  expect(reopened.end().last_commit == trail.end().last_commit, "a manager keeps the commits that it has taken");
}

struct IgnoredRows final : ChangeSink {
  void begin(const Transaction& /*transaction*/) override {}
  void append(const Change& /*change*/, const TablePointer& /*owner*/) override {}
  void append(const ObjectChange& /*change*/) override {}
  void commit() override {}
};

// A method's number, its arguments as a string, and the answer.
template <typename Calls>
void read_call(Bytes bytes) {
  ByteReader reader{bytes};
  const auto number = reader.read<std::uint8_t>("a method");
  const Bytes arguments = reader.read_string("its arguments");
  Calls::read_both(number, arguments, reader.rest());
}

// Here a packet is one whole message, and its channel says of which sort.
void read_talk_of_command(const Frames& frames) {
  static net::DataCodec codec;
  net::read_command(frames.front().second);
  const auto table = std::make_shared<const TableDefinition>();
  IgnoredRows sink;
  bool is_reading = true;
  for (const auto& [kind, payload] : std::span{frames}.subspan(1)) {
    const admin::Packet packet = admin::Packet::read(codec.read({kind, payload}));
    if (packet.kind != admin::Packet::Kind::kBytes) continue;
    switch (packet.channel) {
      case 0: admin::WireReader{packet.bytes}.take_last<admin::FarCommand>(); break;
      case 1: read_call<admin::HostCalls>(packet.bytes); break;
      case 2: read_call<admin::SourceCalls>(packet.bytes); break;
      case 3: admin::WireReader{packet.bytes}.take_last<admin::ReadRequest>(); break;
      default: admin::receive_rows(packet.bytes, packet.channel == 4 ? table : nullptr, sink, is_reading);
    }
  }
}

void act_as_pump(const Frames& frames) {
  for (const auto& [kind, payload] : frames) {
    switch (net::Say{kind}) {
      case net::Say::kGreeting: net::check_greeting(payload); break;
      case net::Say::kTrailId: net::read_trail_id(payload); break;
      case net::Say::kReady: net::read_ready(payload); break;
      case net::Say::kAcknowledged: net::read_acknowledgement(payload); break;
      case net::Say::kClock: net::read_clock(payload); break;
      case net::Say::kAdmitted: break;
      case net::Say::kRefusal: net::read_refusal(payload); break;
      default: refuse("a manager does not say this");
    }
  }
}

}  // namespace

void read_frames(Bytes input) {
  const Frames frames = frames_in(input);
  if (frames.empty()) refuse("it has no whole frame");
  try {
    if (net::Say{frames.front().first} == net::Say::kCommand) return read_talk_of_command(frames);
    net::Say{frames.front().first} == net::Say::kOpen ? act_as_manager(frames) : act_as_pump(frames);
  } catch (const Malformed& malformed) {
    refuse(malformed.what());
  }
}

}  // namespace redogate::fuzz
