// The table of the kinds of source.
#pragma once

#include "extract/sources/source_snapshot.h"

namespace redogate::extract {

// Connects to the source that the parameters name. `settings` must outlive the result.
std::unique_ptr<SourceSnapshot> open_snapshot(const Settings& settings);

}  // namespace redogate::extract
