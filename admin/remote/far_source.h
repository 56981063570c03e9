// A SourceSnapshot whose work a PumpedSource does, in the extract's home.
#pragma once

#include <atomic>

#include "admin/remote/channels.h"
#include "extract/sources/source_snapshot.h"

namespace redogate::admin {

// Each reader takes the channel after `last_channel`.
std::unique_ptr<extract::SourceSnapshot> open_far_source(Channels& channels, std::uint32_t channel,
                                                         std::atomic<std::uint32_t>& last_channel);

}  // namespace redogate::admin
