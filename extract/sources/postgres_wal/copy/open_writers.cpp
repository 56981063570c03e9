#include "extract/sources/postgres_wal/copy/open_writers.h"

#include <map>
#include <thread>

namespace redogate::extract {
namespace {

// Only a transaction that has written has an xid. Autovacuum, which has no user, writes nothing but statistics.
constexpr const char* kOpenWritersQuery = R"(
  SELECT backend_xid::text, concat('transaction ', backend_xid, ' of user ', usename, ' (process ', pid,
           ', application ' || nullif(application_name, ''), ', from ' || host(client_addr), ') is open')
  FROM pg_catalog.pg_stat_activity
  WHERE datname = current_database() AND backend_xid IS NOT NULL AND usesysid IS NOT NULL
  UNION ALL
  SELECT transaction::text, concat('transaction ', quote_literal(gid), ' of user ', owner, ' is prepared')
  FROM pg_catalog.pg_prepared_xacts WHERE database = current_database())";

std::map<std::string, std::string> writers_by_xid(postgres::Connection& connection) {
  const postgres::Result found = connection.query(kOpenWritersQuery);
  std::map<std::string, std::string> writers;
  for (int row = 0; row < found.rows(); ++row) writers[found.text(row, 0)] = found.text(row, 1);
  return writers;
}

}  // namespace

std::vector<std::string> find_open_writers(postgres::Connection& connection) {
  using namespace std::chrono_literals;
  std::map<std::string, std::string> lasting = writers_by_xid(connection);
  for (const Instant deadline = steady_clock() + 1s; !lasting.empty() && steady_clock() < deadline;) {
    std::this_thread::sleep_for(20ms);
    const std::map<std::string, std::string> now = writers_by_xid(connection);
    std::erase_if(lasting, [&](const auto& writer) { return !now.contains(writer.first); });
  }
  std::vector<std::string> words;
  words.reserve(lasting.size());
  for (auto& [xid, writer] : lasting) words.push_back(std::move(writer));
  return words;
}

}  // namespace redogate::extract
