#include "replicat/run/trace_requests.h"

#include <fmt/core.h>

#include "common/base/sql_trace.h"
#include "common/daemon/log.h"

namespace redogate::replicat {

std::string set_trace(const Daemon& daemon, const TraceSettings& trace) {
  const Home& home = daemon.home();
  const Path file = trace.path.empty() ? home.trace_file(daemon.group().name) : home.resolve(trace.path);
  if (trace.enabled) {
    sql_trace::start(file, trace.with_values);
  } else {
    sql_trace::stop();
  }
  const std::string text = !trace.enabled ? "The trace is off."
                                          : fmt::format("Statements are traced to {}, {} their values.", file.string(),
                                                        trace.with_values ? "with" : "without");
  log_info(Code::kTrace, text);
  return text;
}

Answer serve_trace_request(params::Scanner& in, const Daemon& daemon) {
  TraceSettings trace{!in.accept("OFF")};
  trace.with_values = trace.enabled && in.accept("VALUES");
  if (trace.enabled && !in.at_end()) trace.path = in.path("a file");
  trace.with_values |= trace.enabled && in.accept("VALUES");
  in.expect_end();
  try {
    return Answer{}.say(set_trace(daemon, trace)).set("trace", trace.enabled).set("values", trace.with_values);
  } catch (const Error& error) {  // Any other code would end the replicat.
    throw Error{Code::kCommand, error.cause(), "Name a file that the replicat may write."};
  }
}

}  // namespace redogate::replicat
