#include "extract/run/long_transactions.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/daemon/log.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kMostWarnings = 10;  // In one check.

}  // namespace

void warn_of_long_transactions(Source& source, Duration age) {
  // By the log's clock: in a backlog every transaction began long ago, and most have long ended.
  const Timestamp now = source.status().time;
  std::vector<TransactionReport> reports = source.report_transactions(Source::AskOwners::kYes);
  std::erase_if(reports, [&](const TransactionReport& report) { return now - report.began < age; });
  for (std::size_t index = 0; index < std::min(reports.size(), kMostWarnings); ++index) {
    const TransactionReport& report = reports[index];
    const Lsn held_from = std::max(report.open->first_lsn, source.oldest_log_needed().lsn);
    log_warning(
        Code::kLongTransaction,
        fmt::format("long-running transaction {} has been open for {}{}{}: {} items from LSN {}; {} bytes of "
                    "log held for it. Next step: have its owner end it.",
                    report.xid, format_duration(now - report.began), report.owner.empty() ? "" : ", ", report.owner,
                    report.open->items, to_string(report.open->first_lsn), source.log_bytes_since(held_from)));
  }
  if (reports.size() > kMostWarnings) {
    log_warning(Code::kLongTransaction, fmt::format("{} more transactions are long-running; SHOWTRANS lists them",
                                                    reports.size() - kMostWarnings));
  }
}

}  // namespace redogate::extract
