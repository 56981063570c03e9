// What a pump and a manager say to each other. docs/pump.md describes it.
#pragma once

#include "common/net/network.h"
#include "common/trail/block_reader.h"

namespace redogate::net {

inline constexpr std::uint32_t kProtocolVersion = 1;
inline constexpr std::uint32_t kCommandVersion = 1;     // Of all that follows kAdmitted. Both ends need the same.
inline constexpr std::size_t kLargestDataBytes = kMiB;  // Before compression.

enum class Say : std::uint8_t {
  kGreeting = 1,
  kOpen,
  kReady,
  kData,
  kCompressedData,
  kAcknowledged,
  kRefusal,
  kTrailId,
  kCommand,
  kAdmitted,
  kAskClock,
  kClock
};

enum class EarlierLoads : std::uint8_t { kInTheWay, kReplaced, kAppendedTo };

struct OpenRequest {
  std::string trail;
  trail::Identity identity;
  EarlierLoads earlier_loads = EarlierLoads::kInTheWay;
};

// In place of an OpenRequest: the peer wants to run a command on a replicat that reads its trail.
struct CommandRequest {
  std::string trail;
  trail::Identity identity;
  std::string replicat;
};

// Those that read throw Malformed.
void send_greeting(Link& link);
void check_greeting(Bytes payload);
void send_open(Link& link, const OpenRequest& request);
OpenRequest read_open(Bytes payload);
void send_command(Link& link, const CommandRequest& request);
CommandRequest read_command(Bytes payload);
void send_admission(Link& link);
void send_trail_id(Link& link, std::uint64_t id);  // To a load that appends, which takes it for its own.
std::uint64_t read_trail_id(Bytes payload);
void send_ready(Link& link, const trail::Mark& end);
trail::Mark read_ready(Bytes payload);
void send_acknowledgement(Link& link, std::uint64_t bytes);
std::uint64_t read_acknowledgement(Bytes payload);
void ask_clock(Link& link);
void send_clock(Link& link, Timestamp now);
Timestamp read_clock(Bytes payload);
void send_refusal(Link& link, const Error& error);
Error read_refusal(Bytes payload);  // kConnectionLost if it may pass, and else kPeerRefused.

class DataCodec {
 public:
  DataCodec();
  ~DataCodec();

  void send(Link& link, Bytes bytes, bool compress);  // In as many frames as it takes.
  Bytes read(const Link::Frame& frame);               // It lives until the next call.

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace redogate::net
