// The table of the kinds of source.
#pragma once

#include <span>

#include "extract/sources/source.h"

namespace redogate::extract {

std::span<const SourceKind* const> source_kinds();
const SourceKind& source_kind_for(const Settings& settings);

// The params::DatabaseCheck for an extract's parameters. It passes those of other groups.
void check_database(params::Draft& draft);

// Connects to the source that the parameters name. `settings` must outlive the result. A snapshot that a trail is to
// follow needs `catch_up`.
std::unique_ptr<SourceSnapshot> open_snapshot(const Settings& settings, CatchUp catch_up = nullptr);

}  // namespace redogate::extract
