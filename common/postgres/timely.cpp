#include "common/postgres/timely.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include "common/postgres/rights.h"

namespace redogate::postgres {
namespace {

constexpr std::chrono::seconds kLongestSilence{10};

}  // namespace

void take_input_in_time(Connection& connection, const Signal& stop) {
  const Instant deadline = steady_clock() + kLongestSilence;
  while (!wait_until_readable({PQsocket(connection.native()), stop.fd()}, std::chrono::seconds{1})) {
    if (steady_clock() < deadline) continue;
    throw Error{Code::kConnectionLost,
                fmt::format("server process {} of {} has not answered for {} seconds",
                            PQbackendPID(connection.native()), connection.description(), kLongestSilence.count()),
                "Check that process, and the network."};
  }
  connection.take_input(stop.raised());
}

Result query_in_time(Connection& connection, const Signal& stop, const std::string& statement,
                     const std::vector<std::string>& parameters) {
  PGconn* const native = connection.native();
  // A WAL sender takes only the simple form.
  connection.check_sent(parameters.empty()
                            ? PQsendQuery(native, statement.c_str())
                            : PQsendQueryParams(native, statement.c_str(), static_cast<int>(parameters.size()), nullptr,
                                                as_c_strings(parameters).data(), nullptr, nullptr, 0));
  connection.tracer().sent(statement, parameters);
  connection.flush();
  Result answer;
  for (;;) {
    while (PQisBusy(native) != 0) take_input_in_time(connection, stop);
    Result next = connection.next_result();
    if (!next) break;
    if (PQresultStatus(next.native()) == PGRES_COPY_BOTH) return next;
    if (!answer || PQresultStatus(answer.native()) != PGRES_FATAL_ERROR) answer = std::move(next);
  }
  try {
    connection.check(answer);
  } catch (const SqlError& error) {
    throw with_grants(error, connection, statement);
  }
  return answer;
}

}  // namespace redogate::postgres
