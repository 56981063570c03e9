// The changes of the trail that only one of the two snapshots may have.
#pragma once

#include "admin/migration/sides.h"
#include "common/trail/reader.h"

namespace redogate::admin {

enum class Whereabouts : std::uint8_t {
  kSourceOnly,
  kTargetOnly,
  kNeither,  // It is newer than both.
};

// Calls `take` at each row or object change after `from`, in order, except those that both sides have. The target's
// snapshot is open, and `applied` is its checkpoint.
void for_each_in_flight(Sides& sides, Csn from, Csn applied,
                        const std::function<void(const trail::Reader&, trail::Reader::Event, Whereabouts)>& take);

}  // namespace redogate::admin
