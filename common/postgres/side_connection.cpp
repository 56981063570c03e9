#include "common/postgres/side_connection.h"

#include <libpq-fe.h>

namespace redogate::postgres {

SideConnection::SideConnection(pg_conn* first) : connection_{nullptr, &PQfinish} {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options{PQconninfo(first), &PQconninfoFree};
  if (!options) return;
  const std::map<std::string_view, const char*> own{
      {"host", PQhost(first)},         {"hostaddr", PQhostaddr(first)},        {"port", PQport(first)},
      {"target_session_attrs", "any"}, {"application_name", "redogate-watch"}, {"connect_timeout", "3"},
      {"tcp_user_timeout", "3000"}};
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    keys.push_back(option->keyword);
    values.push_back(own.contains(option->keyword) ? own.at(option->keyword) : option->val);
  }
  keys.push_back(nullptr);
  values.push_back(nullptr);
  connection_.reset(PQconnectdbParams(keys.data(), values.data(), 0));
  PQsetNoticeProcessor(connection_.get(), [](void*, const char*) {}, nullptr);
  await_answer(PQsendQuery(connection_.get(),
                           "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET statement_timeout = '2s'; "
                           "SET default_transaction_isolation = 'read committed'; SET search_path = pg_catalog; "
                           "SET jit = off; SET tcp_keepalives_idle = 10; SET idle_session_timeout = '1min'"));
}

Result SideConnection::ask(const std::string& question, const std::vector<std::string>& parameters) {
  return await_answer(PQsendQueryParams(connection_.get(), question.c_str(), static_cast<int>(parameters.size()),
                                        nullptr, as_c_strings(parameters).data(), nullptr, nullptr, 0));
}

Result SideConnection::await_answer(int libpq_status) {
  pg_conn* const native = connection_.get();
  const Instant deadline = steady_clock() + std::chrono::seconds{3};
  Result last;
  while (libpq_status == 1) {
    if (PQisBusy(native) != 0) {
      wait_until_readable({PQsocket(native)}, std::chrono::ceil<Duration>(deadline - steady_clock()));
      libpq_status = steady_clock() < deadline ? PQconsumeInput(native) : 0;
    } else if (Result next{PQgetResult(native)}) {
      last = std::move(next);
    } else {
      return last;
    }
  }
  connection_.reset();
  return Result{};
}

}  // namespace redogate::postgres
