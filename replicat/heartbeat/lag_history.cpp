#include "replicat/heartbeat/lag_history.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace redogate::replicat {
namespace {

struct HistoryObject {
  const char* kind;
  const char* name;
  const char* purpose;
};

constexpr const char* kOptionsTable = "gg_heartbeat_options";
constexpr auto kHistoryObjects = std::to_array<HistoryObject>({
    {"view", "gg_lag", "shows each replicat's lag"},
    {"view", "gg_lag_history", "shows each replicat's lag over time"},
    {"table", "gg_heartbeat", "has each replicat's latest heartbeat"},
    {"table", "gg_heartbeat_history", "has the heartbeats of the last days"},
    {"table", kOptionsTable, "says how often heartbeats are recorded, and for how long"},
});

constexpr const char* kEntryColumns =
    "incoming_replicat varchar(64) NOT NULL, remote_database text, incoming_path text, incoming_heartbeat_ts {0}, "
    "incoming_extract_ts {0}, incoming_routing_ts {0}, heartbeat_received_ts {0} NOT NULL, "
    "incoming_lag double precision NOT NULL, highest_lag double precision NOT NULL";

constexpr double kSecondsOfDay = 86'400;

double in_seconds(Duration duration) { return std::chrono::duration<double>{duration}.count(); }

}  // namespace

std::string LagHistory::own(std::string_view name) const {
  return sql_.dialect().quoted(sql_.dialect().own_name(name));
}

void LagHistory::transact(const std::string& beginning, const std::function<void()>& work) const {
  const auto failure = [&](std::string_view cause) {
    target_.roll_back();
    return Error{Code::kLagHistory,
                 fmt::format("cannot use the heartbeat tables in {}: {}", target_.description(), cause),
                 "See HELP RG-1212."};
  };
  try {
    sql_.execute(beginning);
    work();
    sql_.execute("COMMIT");
  } catch (const Refusal& refusal) {
    throw failure(refusal.what());
  } catch (const Error& error) {
    if (error.code() != Code::kSqlFailed && error.code() != Code::kTargetBusy) throw;
    throw failure(error.cause());
  }
}

void LagHistory::change(const std::string& statements) const {
  transact(sql_.dialect().begin_durably(), [&] { sql_.execute(statements); });
}

std::vector<std::vector<std::string>> LagHistory::ask(const std::string& query) const {
  std::vector<std::vector<std::string>> rows;
  transact(sql_.dialect().begin_briefly(), [&] { rows = sql_.query(query); });
  return rows;
}

// Asked so that it needs no right to the schema.
bool LagHistory::exists() const {
  const Presence presence = target_.tables().look_for(sql_.dialect().own_name(kOptionsTable));
  return presence != Presence::kMissing && presence != Presence::kToBeCreated;
}

std::vector<OwnObject> LagHistory::objects() const {
  std::vector<OwnObject> all;
  if (!exists()) return all;
  for (const HistoryObject& object : kHistoryObjects) {
    all.push_back({object.kind, to_string(sql_.dialect().own_name(object.name)), object.purpose, "",
                   fmt::format("DROP {} IF EXISTS {}", to_upper(object.kind), own(object.name))});
  }
  return all;
}

// The views have GoldenGate's names for what both products know.
void LagHistory::create(const Options& options) const {
  const SqlDialect& dialect = sql_.dialect();
  std::string statements;
  const std::string schema = dialect.own_name(kOptionsTable).schema;
  if (!schema.empty() && target_.tables().look_for({schema, ""}) == Presence::kMissing)
    statements = fmt::format("CREATE SCHEMA {};", enclose(schema, '"'));
  statements += fmt::format(
      "CREATE TABLE {0} (frequency_seconds integer NOT NULL CHECK (frequency_seconds >= 0), retention_days integer NOT "
      "NULL CHECK (retention_days > 0), purge_frequency_days integer NOT NULL CHECK (purge_frequency_days > 0));"
      "CREATE TABLE {1} ({3}, PRIMARY KEY (incoming_replicat));"
      "CREATE TABLE {2} ({3});"
      "CREATE VIEW {4} AS SELECT incoming_replicat, remote_database, incoming_path, heartbeat_received_ts, "
      "incoming_lag, {6} AS incoming_heartbeat_age FROM {1};"
      "CREATE VIEW {5} AS SELECT incoming_replicat, remote_database, incoming_path, heartbeat_received_ts, "
      "incoming_lag, highest_lag FROM {2};",
      own(kOptionsTable), own("gg_heartbeat"), own("gg_heartbeat_history"),
      fmt::format(fmt::runtime(kEntryColumns), dialect.time_type()), own("gg_lag"), own("gg_lag_history"),
      dialect.seconds_since("incoming_heartbeat_ts"));
  change(statements + options_statements(options));
}

void LagHistory::drop() const {
  std::string statements;
  for (const OwnObject& object : objects()) statements += object.removal + ';';
  change(statements);
}

std::optional<LagHistory::Options> LagHistory::options() const {
  if (!exists()) return std::nullopt;
  const auto rows = ask("SELECT frequency_seconds, retention_days, purge_frequency_days FROM " + own(kOptionsTable));
  if (rows.empty()) return Options{};
  // Anyone who may write the table can have put anything there.
  const auto number = [&](std::size_t column, std::int64_t least) {
    constexpr std::int64_t kMost = 100'000;
    return static_cast<std::uint64_t>(
        std::clamp<std::int64_t>(std::strtoll(rows[0][column].c_str(), nullptr, 10), least, kMost));
  };
  return Options{number(0, 0), number(1, 1), number(2, 1)};
}

std::string LagHistory::options_statements(const Options& options) const {
  return fmt::format("DELETE FROM {0}; INSERT INTO {0} VALUES ({1}, {2}, {3})", own(kOptionsTable),
                     options.frequency_seconds, options.retention_days, options.purge_frequency_days);
}

void LagHistory::set_options(const Options& options) const { change(options_statements(options)); }

// Times go as ages, so that they are by the target's clock, which its users compare them with.
void LagHistory::add(const Entry& entry) const {
  const SqlDialect& dialect = sql_.dialect();
  const Timestamp now = wall_clock();
  const auto at = [&](Timestamp time) { return dialect.time_ago(in_seconds(now - time)); };
  const std::string& group = target_.key().group;
  std::string of_heartbeat = fmt::format("{}, NULL, NULL, NULL", literal(to_upper(group)));
  if (const std::optional<Heartbeat>& heartbeat = entry.heartbeat) {
    of_heartbeat = fmt::format("{}, {}, {}, {}", literal(heartbeat->path() + " ==> " + to_upper(group)),
                               at(heartbeat->complete_until), at(heartbeat->hops.front().time),
                               heartbeat->hops.size() > 1 ? at(heartbeat->hops.back().time) : "NULL");
  }
  const std::string statements = fmt::format(
      "DELETE FROM {0} WHERE incoming_replicat = {2}; INSERT INTO {0} VALUES ({2}, {3}, {4}, {5}, {6:.3f}, {7:.3f});"
      "INSERT INTO {1} SELECT * FROM {0} WHERE incoming_replicat = {2}",
      own("gg_heartbeat"), own("gg_heartbeat_history"), literal(group), literal(entry.source_database), of_heartbeat,
      at(now), in_seconds(entry.lag), in_seconds(entry.highest_lag));
  transact(dialect.begin_briefly(), [&] { sql_.execute(statements); });
}

void LagHistory::purge(const Options& options) const {
  const SqlDialect& dialect = sql_.dialect();
  transact(dialect.begin_briefly(), [&] {
    sql_.execute(fmt::format("DELETE FROM {} WHERE heartbeat_received_ts < {}", own("gg_heartbeat_history"),
                             dialect.time_ago(static_cast<double>(options.retention_days) * kSecondsOfDay)));
  });
}

std::vector<LagHistory::Latest> LagHistory::latest() const {
  std::vector<Latest> all;
  for (const auto& row : ask(fmt::format("SELECT incoming_replicat, incoming_path, incoming_lag, {} FROM {} ORDER BY 1",
                                         sql_.dialect().seconds_since("heartbeat_received_ts"), own("gg_heartbeat"))))
    all.push_back({row[0], row[1], std::strtod(row[2].c_str(), nullptr), std::strtod(row[3].c_str(), nullptr)});
  return all;
}

std::string LagHistory::removal_of_entries(const std::string& group) const {
  return fmt::format("DELETE FROM {0} WHERE incoming_replicat = {2}; DELETE FROM {1} WHERE incoming_replicat = {2}",
                     own("gg_heartbeat"), own("gg_heartbeat_history"), literal(group));
}

void LagHistory::remove_entries(const std::string& group) const { change(removal_of_entries(group)); }

}  // namespace redogate::replicat
