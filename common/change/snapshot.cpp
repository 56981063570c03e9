#include "common/change/snapshot.h"

#include <algorithm>
#include <sstream>

namespace redogate {

bool Snapshot::shows(std::uint64_t xid, Lsn commit) const {
  return commit < durable_at && xid < next_xid && !std::ranges::binary_search(running, xid);
}

std::string to_string(const Snapshot& snapshot) {
  std::string text = to_string(snapshot.durable_at) + ' ' + std::to_string(snapshot.next_xid);
  for (const std::uint64_t xid : snapshot.running) text += ' ' + std::to_string(xid);
  return text;
}

std::optional<Snapshot> parse_snapshot(const std::string& text) {
  std::istringstream in{text};
  Snapshot snapshot;
  std::string lsn;
  if (!(in >> lsn >> snapshot.next_xid) || !parse_lsn(lsn)) return std::nullopt;
  snapshot.durable_at = parse_lsn(lsn).value();
  for (std::uint64_t xid = 0; in >> xid;) snapshot.running.push_back(xid);
  return in.eof() ? std::optional{snapshot} : std::nullopt;
}

}  // namespace redogate
