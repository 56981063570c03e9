#include "common/postgres/abandoned_sessions.h"

#include <libpq-fe.h>

#include <algorithm>
#include <array>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

namespace redogate::postgres {
namespace {

constexpr std::size_t kMostAbandoned = 100;

constexpr const char* kKeepalives =
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4; "
    "SELECT extract(epoch FROM pg_catalog.pg_postmaster_start_time()), extract(epoch FROM pg_catalog.now())";

// A later process may have the same number.
constexpr const char* kEndSession = R"(
  SELECT pg_catalog.pg_terminate_backend(pid) FROM pg_catalog.pg_stat_activity
  WHERE pid = $1 AND extract(epoch FROM backend_start) <= $2)";

std::mutex abandoned_mutex;

std::deque<SessionId>& abandoned() {
  static std::deque<SessionId> sessions;
  return sessions;
}

std::optional<SessionId> take_abandoned(const std::string& server_started) {
  const std::lock_guard lock{abandoned_mutex};
  const auto found = std::ranges::find(abandoned(), server_started, &SessionId::server_started);
  if (found == abandoned().end()) return std::nullopt;
  SessionId session = std::move(*found);
  abandoned().erase(found);
  return session;
}

Result set_link_checks(Connection& connection) {
  try {
    return connection.execute(std::string{"SET client_connection_check_interval = '2s'; "} + kKeepalives);
  } catch (const SqlError&) {  // Not every operating system has that check.
    return connection.execute(kKeepalives);
  }
}

}  // namespace

SessionId have_server_watch_link(Connection& connection) {
  const Result found = set_link_checks(connection);
  return {PQbackendPID(connection.native()), found.text(0, 0), found.text(0, 1)};
}

// PQcancel has no time limit, so it gets a thread that can be left behind.
void cancel_statement(pg_conn* connection) {
  std::packaged_task<void()> request{[cancel = std::shared_ptr<PGcancel>{PQgetCancel(connection), &PQfreeCancel}] {
    std::array<char, 256> complaint{};
    PQcancel(cancel.get(), complaint.data(), static_cast<int>(complaint.size()));
  }};
  const std::future<void> sent = request.get_future();
  std::thread{std::move(request)}.detach();
  sent.wait_for(std::chrono::seconds{2});
}

void note_abandoned(const SessionId& session) {
  const std::lock_guard lock{abandoned_mutex};
  abandoned().push_back(session);
  if (abandoned().size() > kMostAbandoned) abandoned().pop_front();
}

void end_abandoned_sessions(Connection& connection) {
  while (const auto session = take_abandoned(connection.session().server_started)) {
    try {
      connection.query(kEndSession, {std::to_string(session->process), session->seen_at});
    } catch (const SqlError&) {
      continue;  // The role may not. Whoever then waits for that session says so.
    } catch (const Error&) {
      note_abandoned(*session);
      throw;
    }
  }
}

}  // namespace redogate::postgres
