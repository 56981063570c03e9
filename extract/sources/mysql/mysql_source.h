// One run of capture from a binlog.
#pragma once

#include "extract/sources/mysql/mysql_state.h"

namespace redogate::extract::binlog {

std::unique_ptr<Source> open_mysql_source(const SourceContext& context, MysqlState state);

bool reads_files(const LogSettings& log);  // And needs no connection.
std::uint32_t reader_id(std::uint64_t instance);

}  // namespace redogate::extract::binlog
