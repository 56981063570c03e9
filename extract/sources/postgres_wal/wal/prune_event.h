// The records that take dead tuples off a page: xl_heap_prune, which has had a new layout since version 17.
#pragma once

#include <optional>

#include "extract/sources/postgres_wal/wal/record.h"

namespace redogate::extract {

// Each is an array of slots, which have no tuple afterwards.
struct PruneEvent {
  Bytes redirected;  // In pairs. The second of each is where the first now points, and keeps its tuple.
  Bytes dead;
  Bytes unused;
};

// For a record whose block has no image. Nothing if it is of another kind. Throws Malformed.
std::optional<PruneEvent> parse_prune_event(const Record& record, const WalVersion& version);

}  // namespace redogate::extract
