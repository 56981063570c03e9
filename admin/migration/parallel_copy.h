// Copies the tables of a load in pieces, over several pairs of connections.
#pragma once

#include "admin/migration/schema_builder.h"

namespace redogate::admin {

// `on_copied` hears of each unit that has all its rows and indexes, on that unit's last thread. Returns what was
// applied.
Counts copy_in_parallel(const Pairing& pair, const extract::SourceSnapshot& source, const LoadPlan& plan,
                        SchemaBuilder& schema, std::size_t threads,
                        const std::function<void(const LoadUnit&, replicat::Target&)>& on_copied);

}  // namespace redogate::admin
