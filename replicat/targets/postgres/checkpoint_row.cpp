#include "replicat/targets/postgres/checkpoint_row.h"

#include "common/base/text.h"
#include "common/change/datetime_text.h"
#include "common/postgres/tables.h"

namespace redogate::replicat {
namespace {

constexpr const char* kOwnRow = " WHERE group_name = $1 AND trail_id = $2";

}  // namespace

void create_checkpoint_table(postgres::Connection& connection, const TableName& table) {
  if (postgres::has_table(connection, table)) return;
  // The lock keeps two new replicats from both creating it. CREATE SCHEMA needs its right even if the schema exists.
  connection.execute("BEGIN; SELECT pg_catalog.pg_advisory_xact_lock(pg_catalog.hashtext('redogate.checkpoint'))");
  if (connection.query("SELECT FROM pg_catalog.pg_namespace WHERE nspname = $1", {table.schema}).rows() == 0) {
    connection.execute("CREATE SCHEMA " + enclose(table.schema, '"'));
  }
  connection.execute(
      "CREATE TABLE IF NOT EXISTS " + postgres::quoted_name(table) +
      " (group_name text, trail_id text, timeline bigint NOT NULL, lsn pg_lsn NOT NULL, source_xid bigint, "
      "source_commit_time timestamptz, applied_at timestamptz, PRIMARY KEY (group_name, trail_id)); COMMIT");
}

CheckpointRow::CheckpointRow(postgres::Connection& connection, CheckpointKey key)
    : connection_{connection}, key_{std::move(key)}, table_{postgres::quoted_name(key_.table)} {
  synchronous_level_ = connection_.query("SHOW synchronous_commit").text(0, 0);
  if (synchronous_level_ == "off") synchronous_level_ = "on";
  connection_.execute("SET synchronous_commit = off");
}

std::optional<Csn> CheckpointRow::read() {
  if (!postgres::has_table(connection_, key_.table)) return std::nullopt;
  // The lock waits for a killed replicat's last commit, which the server may still be working on.
  const postgres::Result found =
      connection_.query("SELECT timeline, lsn FROM " + table_ + kOwnRow + " FOR UPDATE", {key_.group, key_.trail_id});
  if (found.rows() == 0) return std::nullopt;
  return Csn{static_cast<std::uint32_t>(found.integer(0, 0)), parse_lsn(found.value(0, 1)).value()};
}

void CheckpointRow::create() {
  create_checkpoint_table(connection_, key_.table);
  run_synchronously("INSERT INTO " + table_ +
                    " (group_name, trail_id, timeline, lsn) VALUES ($1, $2, 0, '0/0') ON CONFLICT DO NOTHING");
}

void CheckpointRow::remove() {
  if (postgres::has_table(connection_, key_.table)) run_synchronously("DELETE FROM " + table_ + kOwnRow);
}

std::string CheckpointRow::move_statement() const {
  return "UPDATE " + table_ +
         " SET timeline = $5, lsn = $6, source_xid = $7, source_commit_time = $8, applied_at = pg_catalog.now()" +
         kOwnRow + " AND timeline = $3 AND lsn = $4";
}

std::vector<std::string> CheckpointRow::move_parameters(Csn from, const Transaction& last) const {
  return {key_.group,
          key_.trail_id,
          std::to_string(from.timeline),
          to_string(from.lsn),
          std::to_string(last.csn.timeline),
          to_string(last.csn.lsn),
          std::to_string(last.xid),
          utc_text(last.commit_time)};
}

// Only a transaction that has written something waits for the WAL, and then for all of it.
void CheckpointRow::commit_synchronously() { run_synchronously("UPDATE " + table_ + " SET lsn = lsn" + kOwnRow); }

void CheckpointRow::run_synchronously(const std::string& statement) {
  connection_.execute("BEGIN; SET LOCAL synchronous_commit = " + enclose(synchronous_level_, '\''));
  connection_.query(statement, {key_.group, key_.trail_id});
  connection_.execute("COMMIT");
}

}  // namespace redogate::replicat
