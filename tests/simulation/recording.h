// What the test records from a real server, for the simulator to replay.
//
// Its folder has two homes as rgsci has set them up, `near` and `far`; the WAL, in `wal`; and `states`, with a line of
// kStateQuery's answer for the start and for each commit. `commits` has a line with each transaction's xid and an LSN
// just before its commit, and `ddl` an LSN just before kAddedColumn was added.
#pragma once

#include <array>

namespace redogate::simulation {

inline constexpr const char* kStateQuery =
    "SELECT (SELECT count(*) FROM event) || ' ' || count(*) || ' ' || coalesce(sum(id * length(note) + units), 0) FROM "
    "ledger";

inline constexpr const char* kAddedColumn = "latecomer";

// The source has these values, and the targets refuse them.
inline constexpr std::array kParked{-101, -102};
inline constexpr std::array kDiscarded{-201, -202};

}  // namespace redogate::simulation
