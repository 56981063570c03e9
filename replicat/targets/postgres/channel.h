// An applier's connection to a PostgreSQL target.
#pragma once

#include "replicat/targets/postgres/checkpoint_row.h"

namespace redogate::replicat {

// The checkpoint and the options must outlive it.
std::unique_ptr<Channel> make_channel(postgres::Connection connection, const CheckpointRow& checkpoint,
                                      const TargetOptions& options);
Capacity ask_capacity(postgres::Connection& connection, const TargetOptions& options);

}  // namespace redogate::replicat
