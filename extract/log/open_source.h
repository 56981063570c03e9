#pragma once

#include "common/daemon/home.h"
#include "extract/log/log_source.h"
#include "extract/log/source_server.h"

namespace redogate::extract {

// The source that TRANLOGOPTIONS asks for. Nothing is read, and no connection made, before its first poll().
std::unique_ptr<LogSource> open_source(const Home& home, const LogSettings& settings, SourceServer& server,
                                       const SourceIdentity& identity, std::uint32_t first_timeline);

}  // namespace redogate::extract
