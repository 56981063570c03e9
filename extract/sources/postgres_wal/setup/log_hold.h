// Asks the source how much WAL it keeps for an extract, and for how long. The extract need not be running.
#pragma once

#include "extract/sources/postgres_wal/recovery/wal_state.h"

namespace redogate::extract {

std::optional<LogHold> ask_wal_hold(const Home& home, const Settings& settings, const WalState& state,
                                    const std::optional<BrSummary>& br);

}  // namespace redogate::extract
