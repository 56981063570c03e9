#include "extract/run/long_transactions.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/daemon/log.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kMostWarnings = 10;  // In one check.

void ask_owners(SourceServer& server, std::vector<TransactionReport>& reports) {
  try {
    // A role without pg_read_all_stats sees no start time of another role's transaction.
    const postgres::Result found = server.ask(
        "SELECT backend_xid::text, format('user %s, process %s', usename, pid),"
        "       (extract(epoch FROM xact_start) * 1000000)::int8 FROM pg_stat_activity WHERE backend_xid IS NOT NULL "
        "UNION ALL SELECT transaction::text, format('user %s, prepared as %L', owner, gid), NULL FROM "
        "pg_prepared_xacts");
    std::unordered_map<std::uint32_t, int> rows;
    for (int row = 0; row < found.rows(); ++row) rows[static_cast<std::uint32_t>(found.integer(row, 0))] = row;
    for (TransactionReport& report : reports) {
      const auto row = rows.find(static_cast<std::uint32_t>(report.xid));
      if (row == rows.end()) continue;
      report.owner = found.text(row->second, 1);
      if (!found.is_null(row->second, 2)) report.began = Timestamp{Duration{found.integer(row->second, 2)}};
    }
  } catch (const Error& error) {
    if (error.code() != Code::kConnectionLost && error.code() != Code::kSqlFailed) throw;
  }
}

}  // namespace

std::vector<TransactionReport> report_open_transactions(Capture& capture, SourceServer* server) {
  std::vector<TransactionReport> reports;
  for (const OpenTransaction* open : capture.open_transactions().oldest_first()) {
    if (!open->is_pending() || open->skipped) continue;
    reports.push_back({.xid = capture.full_xid(open->xid),
                       .items = open->items,
                       .bytes = open->queue.size(),
                       .began = open->began,
                       .first_lsn = open->first_lsn,
                       .status = open->is_prepared() ? "Prepared" : "Running"});
  }
  if (server != nullptr && server->is_connected() && !reports.empty()) ask_owners(*server, reports);
  return reports;
}

void warn_of_long_transactions(Capture& capture, const Checkpointer& checkpointer, SourceServer* server, Duration age) {
  // By the log's clock: in a backlog every transaction began long ago, and most have long ended.
  const Timestamp now = capture.source_time();
  std::vector<TransactionReport> reports = report_open_transactions(capture, server);
  std::erase_if(reports, [&](const TransactionReport& report) { return now - report.began < age; });
  const Lsn position = capture.position().end;
  for (std::size_t index = 0; index < std::min(reports.size(), kMostWarnings); ++index) {
    const TransactionReport& report = reports[index];
    const Lsn held_from = std::max(report.first_lsn, checkpointer.oldest_log_needed().lsn);
    log_warning(
        Code::kLongTransaction,
        fmt::format("long-running transaction {} has been open for {}{}{}: {} items from LSN {}; {} bytes of "
                    "log held for it. Next step: have its owner end it.",
                    report.xid, format_duration(now - report.began), report.owner.empty() ? "" : ", ", report.owner,
                    report.items, to_string(report.first_lsn), position - std::min(held_from, position)));
  }
  if (reports.size() > kMostWarnings) {
    log_warning(Code::kLongTransaction, fmt::format("{} more transactions are long-running; SHOWTRANS lists them",
                                                    reports.size() - kMostWarnings));
  }
}

}  // namespace redogate::extract
