#pragma once

#include <memory>

#include "common/params/settings.h"
#include "replicat/targets/interface/lock_watch.h"

namespace redogate::replicat {

std::unique_ptr<LockWatch> watch_postgres_locks(const Settings& settings);

}  // namespace redogate::replicat
