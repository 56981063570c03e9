// TRACE, from the parameters and from SEND.
#pragma once

#include "common/daemon/daemon.h"

namespace redogate::replicat {

// Returns what it did, in words.
std::string set_trace(const Daemon& daemon, const TraceSettings& trace);
Answer serve_trace_request(params::Scanner& in, const Daemon& daemon);  // After the word TRACE.

}  // namespace redogate::replicat
