#pragma once

#include "common/daemon/home.h"
#include "extract/sources/postgres_wal/log/log_source.h"
#include "extract/sources/postgres_wal/log/source_server.h"

namespace redogate::extract {

// The source that TRANLOGOPTIONS asks for. Nothing is read, and no connection made, before its first poll().
// `reached` is where the extract's checkpoint is.
std::unique_ptr<LogSource> open_source(const Home& home, const Settings& settings, SourceServer& server,
                                       std::uint32_t first_timeline, Csn reached);

}  // namespace redogate::extract
