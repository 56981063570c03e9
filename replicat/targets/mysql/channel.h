#pragma once

#include "replicat/targets/interface/parallel_writers.h"
#include "replicat/targets/mysql/checkpoint_row.h"

namespace redogate::replicat::mysql {

std::unique_ptr<Channel> open_mysql_channel(const postgres::Login& login, const TargetOptions& options,
                                            const CheckpointRow& checkpoint, const Signal& stop);
Capacity capacity_of(Client& client);
WriterMark mark_of(const TargetOptions& options, Bytes origins);

}  // namespace redogate::replicat::mysql
