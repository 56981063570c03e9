// Where a replicated transaction has been, so that it never goes back there.
//
// A replicat writes this into its target's log with each commit. An extract of that database puts it in the trail, and
// the next replicat adds its own source to it. So it names every earlier site of a chain or a ring.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/clock.h"
#include "common/change/position.h"
#include "common/change/table_definition.h"

namespace redogate {

inline constexpr std::string_view kOriginsPrefix = "redogate.origins";  // Of the logical message.

struct Origin {
  struct Object {
    TableName name;
    std::uint32_t id = 0;   // Of a table, which a TABLE statement may have given another name.
    TableName went_into{};  // The table of the latest site that got its changes, if that is known.

    friend auto operator<=>(const Object&, const Object&) = default;
  };

  std::uint64_t system_id = 0;
  std::string database{};
  // Copies of a server share its system id, so these four tell them apart. They are of the latest transaction.
  Timestamp server_started{};
  Csn csn{};
  std::uint64_t xid = 0;
  Timestamp commit_time{};
  std::set<Object> objects{};  // That it changed there.

  bool is_same_site(const Origin& other) const {
    return system_id == other.system_id && database == other.database && server_started == other.server_started;
  }
};

using Origins = std::vector<Origin>;  // The first site first.

std::string encode_origins(const Origins& origins);
Origins decode_origins(Bytes encoded);  // Throws Malformed.

// A trail is told of each site and table once, even if their changes are left out of it.
class KnownOrigins {
 public:
  bool learn(const Origins& origins);  // False if they are nothing new.

 private:
  std::map<std::tuple<std::uint64_t, std::string, Timestamp>, std::set<Origin::Object>> objects_;
};

}  // namespace redogate
