// MySQL or MariaDB as a target.
#pragma once

#include "common/daemon/home.h"
#include "common/params/parameters.h"
#include "replicat/targets/interface/target.h"

namespace redogate::replicat {

std::unique_ptr<Target> open_mysql_target(const Home& home, const Settings& settings, const CheckpointKey& key,
                                          const Signal* stop);
void fit_parameters_to_mysql(params::Draft& draft);
bool add_mysql_checkpoint_table(const postgres::Login& login, const TableName& table);

}  // namespace redogate::replicat
