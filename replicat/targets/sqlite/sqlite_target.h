#pragma once

#include "common/daemon/home.h"
#include "replicat/targets/interface/target.h"

namespace redogate::replicat {

inline constexpr std::string_view kSqlitePrefix = "sqlite:";  // Of its TARGETDB.

std::unique_ptr<Target> open_sqlite_target(const Home& home, const Settings& settings, const CheckpointKey& key,
                                           const Signal* stop);
std::unique_ptr<Target> open_sqlite_file(const Path& file, const TargetOptions& options, const CheckpointKey& key);

void fit_parameters_to_sqlite(params::Draft& draft);

}  // namespace redogate::replicat
