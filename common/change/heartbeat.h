// What a trail says of the source between two transactions, so that a reader can tell a source that is idle from a way
// that is cut. Each time in it is by the clock of the machine that has the trail: a pump converts them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/byte_reader.h"
#include "common/base/clock.h"

namespace redogate {

// Heartbeats come every second. Until one is this old, the way counts as open.
inline constexpr Duration kLongestHeartbeatGap = std::chrono::seconds{3};

struct Heartbeat {
  struct Hop {
    std::string group;
    Timestamp time{};
  };
  static constexpr std::size_t kMostHops = 16;

  Timestamp complete_until{};  // All that the source committed before this time comes before the heartbeat.
  Duration source_ahead{};     // The source's clock, which commit times are by, less this one.
  std::vector<Hop> hops{};     // The extract, then each pump. Never empty.

  void convert_to_clock(Duration ahead);  // To one that is so far ahead of the present one.
  void add_hop(std::string group, Timestamp time);
  std::string path() const;  // EXT ==> PUMP
};

void put(ByteBuffer& out, const Heartbeat& heartbeat);
void read_heartbeat(ByteReader& reader, Heartbeat& heartbeat);  // Throws Malformed.

// The lag of a trail's reader, given the last heartbeat that it has read and the commit time of the oldest transaction
// that it has not dealt with. If there is no such transaction, silence upstream counts.
Duration lag_of_reader(const std::optional<Heartbeat>& heartbeat, std::optional<Timestamp> oldest_waiting,
                       Timestamp now);

}  // namespace redogate
