#include "replicat/targets/postgres/own_tables.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "common/postgres/primary.h"
#include "common/postgres/tables.h"
#include "replicat/targets/postgres/silence.h"

namespace redogate::replicat {
namespace {

constexpr const char* kTables = R"(
  CREATE TABLE IF NOT EXISTS {0} (
    group_name text, trail_id text, timeline bigint NOT NULL, lsn pg_lsn NOT NULL, source_xid bigint,
    source_commit_time timestamptz, applied_at timestamptz, PRIMARY KEY (group_name, trail_id));
  ALTER TABLE {0} ADD IF NOT EXISTS writer bigint NOT NULL DEFAULT 0;
  CREATE TABLE IF NOT EXISTS {1} (
    group_name text, trail_id text, after_timeline bigint, after_lsn pg_lsn, timeline bigint, lsn pg_lsn,
    PRIMARY KEY (group_name, trail_id, timeline, lsn, after_timeline, after_lsn));
  CREATE TABLE IF NOT EXISTS {2} (scope text, name text, value text NOT NULL, PRIMARY KEY (scope, name)))";

TableName with_suffix(const TableName& checkpoints, std::string_view suffix) {
  constexpr std::size_t kLongestName = 63;
  std::size_t size = std::min(checkpoints.table.size(), kLongestName - suffix.size());
  while (continues_utf8_character(checkpoints.table[size])) --size;
  return {checkpoints.schema, checkpoints.table.substr(0, size).append(suffix)};
}

}  // namespace

TableName ranges_table(const TableName& checkpoints) { return with_suffix(checkpoints, "_ahead"); }
TableName notes_table(const TableName& checkpoints) { return with_suffix(checkpoints, "_loads"); }

void create_checkpoint_table(postgres::Connection& connection, const TableName& table) {
  if (postgres::has_table(connection, table) && postgres::has_table(connection, ranges_table(table)) &&
      postgres::has_table(connection, notes_table(table)))
    return;
  // The lock keeps two new replicats from both creating it. CREATE SCHEMA needs its right even if the schema exists.
  connection.execute("BEGIN; SELECT pg_catalog.pg_advisory_xact_lock(pg_catalog.hashtext('redogate.checkpoint'))");
  const Bracket silence = silence_of_all_event_triggers(connection);
  silence.open(connection);
  if (connection.query("SELECT FROM pg_catalog.pg_namespace WHERE nspname = $1", {table.schema}).rows() == 0)
    connection.execute("CREATE SCHEMA " + enclose(table.schema, '"'));
  connection.execute(fmt::format(fmt::runtime(kTables), postgres::quoted_name(table),
                                 postgres::quoted_name(ranges_table(table)),
                                 postgres::quoted_name(notes_table(table))));
  silence.close(connection);
  connection.execute("COMMIT");
}

bool add_postgres_checkpoint_table(const postgres::Login& login, const TableName& table) {
  postgres::Connection connection = postgres::connect_to_primary(login, "rgsci");
  connection.execute("SET search_path = pg_catalog; SET lock_timeout = '5s'");
  if (postgres::has_table(connection, table)) return false;
  create_checkpoint_table(connection, table);
  return true;
}

}  // namespace redogate::replicat
