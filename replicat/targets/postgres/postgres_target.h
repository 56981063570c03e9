#pragma once

#include "common/base/waiting.h"
#include "common/postgres/login.h"
#include "replicat/apply/target.h"

namespace redogate::replicat {

std::unique_ptr<Target> open_postgres_target(const postgres::Login& login, const CheckpointKey& key, const Signal* stop);

}  // namespace redogate::replicat
