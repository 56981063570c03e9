// ADD EXTRACT goes each way to the log that the extract will go, so that a mistake shows before any log is needed.
#pragma once

#include "common/daemon/home.h"
#include "common/postgres/connection.h"
#include "extract/sources/findings.h"

namespace redogate::extract {

// Both are for a server that check_server() has passed.
Findings try_live_log(postgres::Connection& connection, const Home& home, const Settings& settings);
Findings try_archives(postgres::Connection& connection, const Home& home, const Settings& settings);

// Whether pg_receivewal or the like has the segment that the server is writing in one of the folders.
bool archive_is_streamed_to(postgres::Connection& connection, const Home& home, const LogSettings& log);

// The end of its name, without the timeline, which a standby cannot tell. It is the segment of the last byte: the next
// may not exist yet.
inline constexpr std::size_t kTimelineDigits = 8;
std::string newest_segment(postgres::Connection& connection);

}  // namespace redogate::extract
