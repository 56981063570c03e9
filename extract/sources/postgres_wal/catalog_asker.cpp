#include "extract/sources/postgres_wal/catalog_asker.h"

#include <fmt/core.h>

#include "common/daemon/outage.h"
#include "common/daemon/patient_file_system.h"
#include "common/postgres/wait_watch.h"

namespace redogate::extract {
namespace {

using Reply = std::invoke_result_t<AskCatalogs, std::span<const ObjectKey>, std::uint64_t>;

constexpr int kQuickTries = 5;  // A commit is in the log a moment before it is visible, and DDL may cross the question.

NoAnswer locked_out(SourceServer& server, std::span<const ObjectKey> keys) {
  std::vector<std::uint32_t> ids;
  ids.reserve(keys.size());
  for (const ObjectKey& key : keys) ids.push_back(key.second);
  const std::string locks = postgres::describe_exclusive_locks(server.connection(), ids);
  return {"another session has locked a table that it is about" + (locks.empty() ? "" : ": " + locks)};
}

Reply ask_briefly(const Signal& stop, SourceServer& server, std::span<const ObjectKey> keys, std::uint64_t xid) {
  NoAnswer last;
  for (int tries = 0; tries < kQuickTries; ++tries) {
    if (tries > 0 && stop.wait_for(std::chrono::milliseconds{1 << tries})) throw StopRequested{};
    try {
      if (auto answer = ask_catalogs(server.connection(), keys, xid)) return answer;
      last = {fmt::format("transaction {} is not visible there yet", xid)};
    } catch (const postgres::SqlError& error) {
      if (error.sqlstate() == postgres::kLockNotAvailable) return locked_out(server, keys);
      const bool may_pass = error.sqlstate().starts_with("40") || error.sqlstate().starts_with("5");
      last = {std::string{error.cause()}, !may_pass};
    } catch (const Error& error) {
      return NoAnswer{std::string{error.cause()}};
    }
  }
  return last;
}

Reply ask_until_answered(Daemon& daemon, SourceServer& server, std::span<const ObjectKey> keys, std::uint64_t xid) {
  HoldUp hold_up;
  for (Outage outage{daemon};;) {
    Reply reply = ask_briefly(daemon.stop(), server, keys, xid);
    const NoAnswer* none = std::get_if<NoAnswer>(&reply);
    if (none == nullptr || none->is_final) {
      outage.end();
      return reply;
    }
    hold_up.say(HoldUp::Kind::kUnanswered, "the source has not said what some DDL defines");
    outage.wait(
        Error{Code::kSourceUnfit,
              fmt::format("cannot read from the source what the DDL of transaction {} defines: {}", xid, none->reason),
              "Capture goes on when the source answers. See pg_stat_activity there for a session that holds a lock."});
  }
}

}  // namespace

AskCatalogs catalog_asker(Daemon& daemon, SourceServer& server, bool is_live) {
  const bool is_wanted = daemon.settings().ddl.filter.given;
  if (!is_live && (!is_wanted || daemon.settings().database.login.database.empty())) return nullptr;
  return [&daemon, &server, is_live, is_wanted](std::span<const ObjectKey> keys, std::uint64_t xid) -> Reply {
    try {
      if (is_live && is_wanted) return ask_until_answered(daemon, server, keys, xid);
      Reply reply = ask_briefly(daemon.stop(), server, keys, xid);
      if (NoAnswer* none = std::get_if<NoAnswer>(&reply)) none->is_final |= !is_live;
      return reply;
    } catch (const StopRequested&) {
      throw StoppedMidway{};
    }
  };
}

}  // namespace redogate::extract
