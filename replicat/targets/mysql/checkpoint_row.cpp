#include "replicat/targets/mysql/checkpoint_row.h"

#include <fmt/core.h>

#include "common/base/random_id.h"
#include "common/change/datetime_text.h"

namespace redogate::replicat::mysql {
namespace {

constexpr const char* kOwner = "group_name varchar(64) NOT NULL, trail_id varchar(128) NOT NULL";
constexpr const char* kPlace = "timeline int unsigned NOT NULL, lsn varchar(20) NOT NULL";
constexpr const char* kMark = "redogate_tag varchar(16), redogate_origins longblob";

Csn csn_at(const std::vector<std::string>& row, std::size_t column) {
  const std::optional<Lsn> lsn = parse_lsn(row.at(column + 1));
  if (!lsn)
    throw Error{Code::kTargetCheckpoint, "the target's checkpoint has no valid LSN",
                "Restore the database from a backup."};
  return {static_cast<std::uint32_t>(std::stoul(row.at(column))), *lsn};
}

std::string values_of(Csn csn) { return fmt::format("{}, '{}'", csn.timeline, to_string(csn.lsn)); }

std::string assignments_of(const WriterMark& mark) {
  return fmt::format("applied_at = now(6), redogate_tag = {}, redogate_origins = x'{}'", literal(mark.tag),
                     to_hex(mark.origins));
}

}  // namespace

CheckpointTables own_tables_for(const TableName& checkpoints, const std::string& database) {
  const TableName chosen =
      checkpoints == Globals{}.checkpoint_table ? TableName{database, "redogate_checkpoint"} : checkpoints;
  return {chosen, {chosen.schema, "redogate_loads"}, TableName{chosen.schema, "redogate_ahead"}};
}

bool create_own_tables(Client& client, const CheckpointTables& tables) {
  const auto create = [&](const TableName& name, const std::string& parts) {
    if (client.show_create(name)) return false;
    client.execute(
        fmt::format("CREATE TABLE IF NOT EXISTS {} ({}) ENGINE = InnoDB COLLATE utf8mb4_bin", sql_name(name), parts));
    return true;
  };
  try {
    create(tables.notes,
           "scope varbinary(1500), name varbinary(1500), value longblob NOT NULL, PRIMARY KEY (scope, name)");
    create(tables.applied_ahead.value(),
           fmt::format("{}, after_timeline int unsigned NOT NULL, after_lsn varchar(20) NOT NULL, {}, {}, PRIMARY KEY "
                       "(group_name, trail_id, timeline, lsn)",
                       kOwner, kPlace, kMark));
    return create(
        tables.checkpoints,
        fmt::format("{}, {}, source_xid bigint unsigned, source_commit_time datetime(6), applied_at datetime(6), "
                    "writer bigint NOT NULL DEFAULT 0, {}, PRIMARY KEY (group_name, trail_id)",
                    kOwner, kPlace, kMark));
  } catch (const Refusal& refusal) {
    throw Error{
        Code::kTargetCheckpoint,
        fmt::format("cannot create Redogate's tables in {}: {}", client.connection().description(), refusal.what()),
        fmt::format("Run GRANT ALL ON {}.* TO the user.", backquoted(tables.checkpoints.schema))};
  }
}

CheckpointRow::CheckpointRow(Client& client, const CheckpointKey& key)
    : client_{client},
      tables_{own_tables_for(key.table, client.connection().database())},
      table_{sql_name(tables_.checkpoints)},
      own_values_{fmt::format("{}, {}", literal(key.group), literal(key.trail_id))},
      is_own_{fmt::format("group_name = {} AND trail_id = {}", literal(key.group), literal(key.trail_id))},
      gate_{fmt::format("{} WHERE scope = {} AND name = ''", sql_name(tables_.notes), literal(key.scope() + " gate"))},
      scope_{key.scope()} {}

std::optional<Csn> CheckpointRow::read() {
  if (!client_.show_create(tables_.checkpoints)) return std::nullopt;
  const TextRows found =
      client_.query(fmt::format("SELECT timeline, lsn, writer FROM {} WHERE {} FOR UPDATE", table_, is_own_));
  if (found.empty()) return std::nullopt;
  writer_ = found[0][2];
  return csn_at(found[0], 0);
}

void CheckpointRow::create() {
  create_own_tables(client_, tables_);
  client_.execute(
      fmt::format("INSERT IGNORE INTO {} VALUES ({}, '', ''); INSERT IGNORE INTO {} (group_name, trail_id, timeline, "
                  "lsn) VALUES ({}, {})",
                  sql_name(tables_.notes), literal(scope_ + " gate"), table_, own_values_, values_of({})));
  read();
}

void CheckpointRow::remove() {
  if (!client_.show_create(tables_.checkpoints)) return;
  client_.execute(
      fmt::format("BEGIN; DELETE FROM {0} WHERE {1}; DELETE FROM {2} WHERE {1}; "
                  "DELETE FROM {3} WHERE scope IN ({4}, concat({4}, ' gate'), concat({4}, ' ddl')); COMMIT",
                  table_, is_own_, sql_name(tables_.applied_ahead.value()), sql_name(tables_.notes), literal(scope_)));
}

bool CheckpointRow::take_over(Csn checkpoint) {
  writer_ = std::to_string(random_id() >> 1);
  return client_.execute(fmt::format("UPDATE {} SET writer = {} WHERE {} AND (timeline, lsn) = ({})", table_, writer_,
                                     is_own_, values_of(checkpoint))) == 1;
}

Csn CheckpointRow::as_seen() {
  const TextRows found = client_.query(fmt::format("SELECT timeline, lsn FROM {} WHERE {}", table_, is_own_));
  return found.empty() ? Csn{} : csn_at(found[0], 0);
}

std::vector<AppliedAhead> CheckpointRow::ranges() {
  std::vector<AppliedAhead> all;
  for (const auto& row : client_.query(fmt::format("SELECT after_timeline, after_lsn, timeline, lsn FROM {} WHERE {}",
                                                   sql_name(tables_.applied_ahead.value()), is_own_)))
    all.push_back({csn_at(row, 0), csn_at(row, 2)});
  return all;
}

void CheckpointRow::forget_ranges(std::optional<Csn> through) {
  std::string places;
  for (const AppliedAhead& range : ranges()) {
    if (!through || range.last <= *through)
      places += fmt::format("{}({})", places.empty() ? "" : ", ", values_of(range.last));
  }
  if (!places.empty())
    client_.execute(fmt::format("DELETE FROM {} WHERE {} AND (timeline, lsn) IN ({})",
                                sql_name(tables_.applied_ahead.value()), is_own_, places));
}

std::string CheckpointRow::beginning(bool shuts_gate) const {
  return fmt::format("BEGIN; SELECT 1 FROM {} {}", gate_, shuts_gate ? "FOR UPDATE" : "LOCK IN SHARE MODE");
}

std::string CheckpointRow::is_at(Csn csn) const {
  return fmt::format("{} AND writer = {} AND (timeline, lsn) = ({})", is_own_, writer_, values_of(csn));
}

std::string CheckpointRow::move(Csn from, const Transaction& last, const WriterMark& mark) const {
  const std::string time = utc_text(last.commit_time);
  return fmt::format("UPDATE {} SET timeline = {}, lsn = '{}', source_xid = {}, source_commit_time = '{}', {} WHERE {}",
                     table_, last.csn.timeline, to_string(last.csn.lsn), last.xid, time.substr(0, time.find('+')),
                     assignments_of(mark), is_at(from));
}

std::string CheckpointRow::note_ahead(AppliedAhead range, const WriterMark& mark) const {
  return fmt::format("INSERT INTO {} SELECT {}, {}, {}, {}, x'{}' FROM {} WHERE {} AND writer = {} LOCK IN SHARE MODE",
                     sql_name(tables_.applied_ahead.value()), own_values_, values_of(range.after),
                     values_of(range.last), literal(mark.tag), to_hex(mark.origins), table_, is_own_, writer_);
}

std::string CheckpointRow::sign(const WriterMark& mark) const {
  return fmt::format("UPDATE {} SET {} WHERE {}", table_, assignments_of(mark), is_own_);
}

}  // namespace redogate::replicat::mysql
