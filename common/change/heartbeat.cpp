#include "common/change/heartbeat.h"

#include <algorithm>

#include "common/base/stored_time.h"
#include "common/base/text.h"

namespace redogate {

void Heartbeat::convert_to_clock(Duration ahead) {
  complete_until += ahead;
  source_ahead -= ahead;
  for (Hop& hop : hops) hop.time += ahead;
}

void Heartbeat::add_hop(std::string group, Timestamp time) {
  if (hops.size() == kMostHops) hops.pop_back();
  hops.push_back({std::move(group), time});
}

std::string Heartbeat::path() const {
  std::vector<std::string> names;
  names.reserve(hops.size());
  for (const Hop& hop : hops) names.push_back(to_upper(hop.group));
  return join(names, " ==> ");
}

void put(ByteBuffer& out, const Heartbeat& heartbeat) {
  put_time(out, heartbeat.complete_until);
  out.put(heartbeat.source_ahead.count());
  out.put_varint(heartbeat.hops.size());
  for (const Heartbeat::Hop& hop : heartbeat.hops) {
    out.put_string(hop.group);
    put_time(out, hop.time);
  }
}

void read_heartbeat(ByteReader& reader, Heartbeat& heartbeat) {
  constexpr std::size_t kLongestGroupName = 64;
  heartbeat.complete_until = read_time(reader, "a heartbeat's time");
  heartbeat.source_ahead = read_duration(reader, "the source's clock");
  const std::size_t hops = reader.read_count("a heartbeat's hops");
  if (hops == 0 || hops > Heartbeat::kMostHops) throw Malformed{"a heartbeat has no hop, or too many"};
  heartbeat.hops.resize(hops);
  for (Heartbeat::Hop& hop : heartbeat.hops) {
    const Bytes name = reader.read_string("a group's name");
    if (name.size() > kLongestGroupName || !std::ranges::all_of(name, is_word_character))
      throw Malformed{"a heartbeat names no group"};
    hop.group = name;
    hop.time = read_time(reader, "a hop's time");
  }
}

Duration lag_of_reader(const std::optional<Heartbeat>& heartbeat, std::optional<Timestamp> oldest_waiting,
                       Timestamp now) {
  if (oldest_waiting)
    return std::max(now + (heartbeat ? heartbeat->source_ahead : Duration{}) - *oldest_waiting, Duration{1});
  if (!heartbeat || now - heartbeat->complete_until <= kLongestHeartbeatGap) return {};
  return now - heartbeat->complete_until;
}

}  // namespace redogate
