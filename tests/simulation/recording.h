// What the test records from a real server, for the simulator to replay.
//
// Its folder has two homes as rgsci has set them up, `near` and `far`; the WAL, in `wal`; and `states`, with a line of
// kStateQuery's answer for the start and for each commit.
#pragma once

#include <array>

namespace redogate::simulation {

inline constexpr const char* kStateQuery =
    "SELECT (SELECT count(*) FROM event) || ' ' || count(*) || ' ' || coalesce(sum(id * length(note) + units), 0) FROM "
    "ledger";

// The source has these values, and the targets refuse them.
inline constexpr std::array kParked{-101, -102};
inline constexpr std::array kDiscarded{-201, -202};

}  // namespace redogate::simulation
