// dirchk/GROUP.copied: where the log stood when the last first copy took its snapshot. After a failover to before that,
// the target may have rows that the new primary never had, and would take new transactions for ones that the copy
// holds.
#pragma once

#include "common/daemon/home.h"
#include "extract/sources/postgres_wal/capture/progress.h"
#include "extract/sources/postgres_wal/log/timeline.h"

namespace redogate::extract {

void write_copy_mark(const Home& home, const std::string& group, LogPoint snapshot);
void check_copy_is_part_of(const TimelineHistory& history, const Home& home, const std::string& group);
void remove_copy_mark(const Home& home, const std::string& group);

}  // namespace redogate::extract
