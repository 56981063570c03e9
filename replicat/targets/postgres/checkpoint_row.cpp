#include "replicat/targets/postgres/checkpoint_row.h"

#include "common/base/random_id.h"
#include "common/base/text.h"
#include "common/change/datetime_text.h"
#include "common/postgres/tables.h"

namespace redogate::replicat {
namespace {

constexpr const char* kOwnRow = " WHERE group_name = $1 AND trail_id = $2";
constexpr const char* kLockKey = "(pg_catalog.hashtext($1), pg_catalog.hashtext($2))";

Csn csn_in(const postgres::Result& found, int row, int column) {
  return {static_cast<std::uint32_t>(found.integer(row, column)), parse_lsn(found.value(row, column + 1)).value()};
}

// An error keeps the COMMIT that follows in the same round trip from running.
std::string failing_without_row(const std::string& statement) {
  return "WITH done AS (" + statement + " RETURNING 1) SELECT 1 / pg_catalog.count(*) FROM done";
}

}  // namespace

CheckpointRow::CheckpointRow(postgres::Connection& connection, CheckpointKey key)
    : connection_{connection},
      key_{std::move(key)},
      table_{postgres::quoted_name(key_.table)},
      ranges_{postgres::quoted_name(ranges_table(key_.table))} {
  synchronous_level_ = connection_.query("SHOW synchronous_commit").text(0, 0);
  if (synchronous_level_ == "off") synchronous_level_ = "on";
  connection_.execute("SET synchronous_commit = off");
}

std::optional<Csn> CheckpointRow::read() {
  if (!postgres::has_table(connection_, key_.table)) return std::nullopt;
  create_checkpoint_table(connection_, key_.table);
  begin_alone();
  const postgres::Result found = connection_.query(
      "SELECT timeline, lsn, writer FROM " + table_ + kOwnRow + " FOR UPDATE", {key_.group, key_.trail_id});
  connection_.execute("COMMIT");
  if (found.rows() == 0) return std::nullopt;
  writer_ = found.text(0, 2);
  return csn_in(found, 0, 0);
}

// This and the row's lock wait for a killed replicat's last commits, which the server may still be working on.
void CheckpointRow::begin_alone() {
  connection_.execute("BEGIN");
  connection_.query(std::string{"SELECT pg_catalog.pg_advisory_xact_lock"} + kLockKey, {key_.group, key_.trail_id});
}

std::optional<std::vector<AppliedAhead>> CheckpointRow::take_over(Csn checkpoint) {
  begin_alone();
  writer_ = std::to_string(random_id() >> 1);
  const postgres::Result taken = connection_.query(
      "UPDATE " + table_ + " SET writer = $5" + kOwnRow + " AND timeline = $3 AND lsn = $4",
      {key_.group, key_.trail_id, std::to_string(checkpoint.timeline), to_string(checkpoint.lsn), writer_});
  std::vector<AppliedAhead> ranges = ranges_as_seen();
  connection_.execute("COMMIT");
  if (taken.rows_affected() != 1) return std::nullopt;
  return ranges;
}

std::vector<AppliedAhead> CheckpointRow::ranges_as_seen() {
  const postgres::Result found = connection_.query(
      "SELECT after_timeline, after_lsn, timeline, lsn FROM " + ranges_ + kOwnRow, {key_.group, key_.trail_id});
  std::vector<AppliedAhead> ranges;
  ranges.reserve(static_cast<std::size_t>(found.rows()));
  for (int row = 0; row < found.rows(); ++row) ranges.push_back({csn_in(found, row, 0), csn_in(found, row, 2)});
  return ranges;
}

void CheckpointRow::forget_ranges() {
  connection_.query("DELETE FROM " + ranges_ + kOwnRow, {key_.group, key_.trail_id});
}

Csn CheckpointRow::as_seen() {
  const postgres::Result found =
      connection_.query("SELECT timeline, lsn FROM " + table_ + kOwnRow, {key_.group, key_.trail_id});
  return found.rows() == 0 ? Csn{} : csn_in(found, 0, 0);
}

void CheckpointRow::create() {
  create_checkpoint_table(connection_, key_.table);
  run_synchronously("INSERT INTO " + table_ +
                    " (group_name, trail_id, timeline, lsn) VALUES ($1, $2, 0, '0/0') ON CONFLICT DO NOTHING");
}

void CheckpointRow::remove() {
  if (!postgres::has_table(connection_, key_.table)) return;
  create_checkpoint_table(connection_, key_.table);
  run_synchronously("WITH ranges AS (DELETE FROM " + ranges_ + kOwnRow + "), notes AS (DELETE FROM " +
                    postgres::quoted_name(notes_table(key_.table)) + " WHERE scope = $1 || ' ' || $2) DELETE FROM " +
                    table_ + kOwnRow);
}

StepRunner::Control CheckpointRow::move(Csn from, const Transaction& last) const {
  return {
      "UPDATE " + table_ +
          " SET timeline = $5, lsn = $6, source_xid = $7, source_commit_time = $8, applied_at = pg_catalog.now()" +
          kOwnRow + " AND timeline = $3 AND lsn = $4 AND writer = $9",
      {key_.group, key_.trail_id, std::to_string(from.timeline), to_string(from.lsn), std::to_string(last.csn.timeline),
       to_string(last.csn.lsn), std::to_string(last.xid), utc_text(last.commit_time), writer_},
      1};
}

StepRunner::Control CheckpointRow::share() const {
  return {std::string{"SELECT pg_catalog.pg_advisory_xact_lock_shared"} + kLockKey, {key_.group, key_.trail_id}};
}

StepRunner::Control CheckpointRow::move_or_fail(Csn from, const Transaction& last) const {
  StepRunner::Control control = move(from, last);
  control.sql = failing_without_row(control.sql);
  return control;
}

StepRunner::Control CheckpointRow::note_ahead_or_fail(AppliedAhead range) const {
  return {failing_without_row("INSERT INTO " + ranges_ + " SELECT group_name, trail_id, $3, $4, $5, $6 FROM " + table_ +
                              kOwnRow + " AND writer = $7"),
          {key_.group, key_.trail_id, std::to_string(range.after.timeline), to_string(range.after.lsn),
           std::to_string(range.last.timeline), to_string(range.last.lsn), writer_}};
}

// Only a transaction that has written something waits for the WAL, and then for all of it.
void CheckpointRow::commit_synchronously() {
  run_synchronously("WITH passed AS (DELETE FROM " + ranges_ + kOwnRow +
                    " AND (timeline, lsn) <= (SELECT timeline, lsn FROM " + table_ + kOwnRow + ")) UPDATE " + table_ +
                    " SET lsn = lsn" + kOwnRow);
}

void CheckpointRow::run_synchronously(const std::string& statement) {
  connection_.execute("BEGIN; SET LOCAL synchronous_commit = " + enclose(synchronous_level_, '\''));
  connection_.query(statement, {key_.group, key_.trail_id});
  connection_.execute("COMMIT");
}

}  // namespace redogate::replicat
