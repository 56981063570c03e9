// Copies the tables of a load in pieces, over several pairs of connections.
#pragma once

#include "admin/migration/schema_builder.h"

namespace redogate::admin {

inline constexpr std::uint64_t kPagesInPiece = 1024;

struct CopyProgress {
  double share_done = 0;  // Of the source's pages, from 0 to 1.
  std::uint64_t rows = 0;
  Duration taken{};
};

// `on_copied` hears of each unit that has all its rows and indexes, on that unit's last thread. `on_progress` is
// called four times a second, on the caller's. Returns what was applied.
Counts copy_in_parallel(const Pairing& pair, const extract::SourceSnapshot& source, const LoadPlan& plan,
                        SchemaBuilder& schema, std::size_t threads,
                        const std::function<void(const LoadUnit&, replicat::Target&)>& on_copied,
                        const std::function<void(const CopyProgress&)>& on_progress);

}  // namespace redogate::admin
