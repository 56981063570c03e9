#include "extract/run/send_commands.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/daemon/log.h"
#include "common/params/parameters.h"

namespace redogate::extract {
namespace {

constexpr std::uint64_t kLargestXid = std::uint64_t{1} << 53;

// The server shows an xid with its epoch in some places and without it in others.
bool is_known_as(const TransactionReport& report, std::uint64_t xid) {
  return report.xid == xid || static_cast<std::uint32_t>(report.xid) == xid;
}

std::string describe(const TransactionReport& report, std::string_view group) {
  return fmt::format(
      "------------------------------------------------------------\n"
      "XID:                  {}\nItems:                {}\nExtract:              {}\nStart Time:           {}\n"
      "LSN:                  {}\nBytes:                {}\nStatus:               {}\n{}",
      report.xid, report.items, to_upper(group), format_local_time(report.began), to_string(report.first_lsn),
      report.bytes, report.status,
      report.owner.empty() ? "" : fmt::format("Owner:                {}\n", printable(report.owner)));
}

std::string table_row(const auto&... cells) { return fmt::format("{:<12} {:<10} {:<9} {:<20} {:<18} {}\n", cells...); }

}  // namespace

void SendCommands::serve(const Request& request) {
  const params::Statement statement = params::command_statement(request.text);
  params::Scanner in{statement};
  if (in.accept("SHOWTRANS")) return request.answer(show_transactions(in));
  if (in.accept("SKIPTRANS")) return request.answer(override_transaction(in, Override::Action::kSkip));
  if (in.accept("FORCETRANS")) return request.answer(override_transaction(in, Override::Action::kForce));
  if (in.accept("BR")) return bounded_recovery(in, request);
  if (in.accept("CACHEMGR")) {
    in.expect("CACHESTATS");
    in.expect_end();
    return request.answer(cache_statistics());
  }
  static constexpr auto kKnown = std::to_array<std::string_view>({"SHOWTRANS", "SKIPTRANS", "FORCETRANS", "BR", "CACHEMGR"});
  throw in.unknown("request", kKnown);
}

std::string SendCommands::oldest_log_line() const {
  const Checkpointer& checkpointer = around_.checkpointer;
  return fmt::format("Oldest Log Needed    {}\n", checkpointer.durable().describe(checkpointer.oldest_log_needed()));
}

std::string SendCommands::show_transactions(params::Scanner& in) {
  std::vector<TransactionReport> reports = report_open_transactions(around_.capture, around_.server);
  std::uint64_t count = reports.size();
  bool tabular = false;
  std::string file;
  while (!in.at_end()) {
    if (in.at_number()) {
      const std::uint64_t xid = in.number("an xid", 1, kLargestXid);
      std::erase_if(reports, [&](const TransactionReport& report) { return !is_known_as(report, xid); });
    } else if (in.accept("COUNT")) {
      count = in.number("COUNT", 1, 1'000'000);
    } else if (in.accept("DURATION")) {
      const Timestamp latest = around_.capture.source_time() - in.duration("DURATION", "1S", "365D");
      std::erase_if(reports, [&](const TransactionReport& report) { return report.began > latest; });
    } else if (in.accept("TABULAR")) {
      tabular = true;
    } else if (in.accept("FILE")) {
      file = in.path("a file");
      in.accept("DETAIL");  // There is one form, and it has every detail.
    } else {
      throw in.unexpected("an xid, COUNT, DURATION, TABULAR or FILE");
    }
  }
  reports.resize(std::min(reports.size(), count));

  const std::string& group = around_.daemon.settings().group;
  std::string text = oldest_log_line();
  if (reports.empty()) text += "No transactions found.\n";
  if (tabular && !reports.empty()) text += table_row("XID", "Items", "Extract", "Start Time", "LSN", "Status");
  for (const TransactionReport& report : reports) {
    text += tabular ? table_row(report.xid, report.items, to_upper(group), format_local_time(report.began),
                                to_string(report.first_lsn), report.status)
                    : describe(report, group);
  }
  if (file.empty()) return text;
  const Path path = around_.daemon.home().resolve(file);
  try {
    around_.daemon.home().files().replace(path, text);
  } catch (const Error& error) {
    throw Error{Code::kCommand, error.what(), ""};
  }
  return fmt::format("{} transaction(s) written to {}.\n", reports.size(), path.string());
}

std::string SendCommands::override_transaction(params::Scanner& in, Override::Action action) {
  const std::uint64_t xid = in.number("an xid", 1, kLargestXid);
  in.expect("FORCE");  // rgsci adds it once the operator has confirmed.
  in.expect_end();
  const bool skip = action == Override::Action::kSkip;
  const auto refusal = [](std::string_view cause, std::string_view next) { return Error{Code::kCommand, cause, next}; };
  if (around_.checkpointer.is_rereading()) throw refusal("the extract is still recovering", "Try again shortly.");
  const std::vector<TransactionReport> reports = report_open_transactions(around_.capture, nullptr);
  const auto report = std::ranges::find_if(reports, [&](const auto& open) { return is_known_as(open, xid); });
  if (report == reports.end()) throw refusal(fmt::format("transaction {} is not open", xid), "See SHOWTRANS.");
  if (skip && report != reports.begin()) {
    throw refusal(fmt::format("only the oldest open transaction can be skipped, and that is {}", reports.front().xid), "");
  }
  const Xid open{static_cast<std::uint32_t>(xid)};
  if (around_.capture.open_transactions().find(open)->changes_catalogs) {
    throw refusal(fmt::format("transaction {} has changed the catalogs, which the extract must follow", xid),
                  "Commit it or roll it back on the source.");
  }

  around_.capture.add_override(action, open);
  around_.checkpointer.take_now(Checkpointer::Kind::kNormal);
  around_.capture.carry_out_overrides();
  around_.checkpointer.take_now(Checkpointer::Kind::kWithBr);
  const std::string outcome =
      skip ? fmt::format("Transaction {} was skipped with its {} items. It goes on in the database: if it commits, the "
                         "target will diverge, lacking all its changes.", report->xid, report->items)
           : fmt::format("Transaction {} was written to the trail as if committed, with {} items. It goes on in the "
                         "database: if it rolls back, the target will diverge. If it commits, its further changes "
                         "follow.", report->xid, report->items);
  log_warning(Code::kTransactionOverridden, outcome);
  return outcome + '\n';
}

void SendCommands::bounded_recovery(params::Scanner& in, const Request& request) {
  Checkpointer& checkpointer = around_.checkpointer;
  if (in.accept("BRSTATUS")) {
    in.expect_end();
    return request.answer(bounded_recovery_status());
  }
  if (!checkpointer.br_settings().enabled) {
    throw Error{Code::kCommand, "bounded recovery is off", "Remove BROFF from the parameters and restart the extract."};
  }
  if (in.accept("BRINTERVAL")) {
    const Duration interval = in.duration("BRINTERVAL", params::kShortestBrInterval, params::kLongestBrInterval);
    in.expect_end();
    checkpointer.set_br_interval(interval);
    return request.answer(fmt::format("BRINTERVAL is {} until the extract stops.\n", format_duration(interval)));
  }
  if (!in.accept("BRCHECKPOINT")) throw in.unexpected("BRCHECKPOINT, BRINTERVAL or BRSTATUS");
  if (in.accept("IMMEDIATE")) {
    in.expect_end();
    return checkpointer.answer_after_next_br(request);
  }
  Timestamp at;
  if (in.accept("IN")) {
    at = wall_clock() + in.duration("IN", params::kShortestBrInterval, params::kLongestBrInterval);
  } else if (in.accept("AT")) {
    at = in.date_and_time("AT");
  } else {
    throw in.unexpected("IMMEDIATE, IN or AT");
  }
  in.expect_end();
  checkpointer.schedule_br(at);
  request.answer(fmt::format("The next BR checkpoint is at {}.\n", format_local_time(at)));
}

std::string SendCommands::bounded_recovery_status() const {
  const Checkpointer& checkpointer = around_.checkpointer;
  if (!checkpointer.br_settings().enabled) return "Bounded Recovery     off (BROFF)\n" + oldest_log_line();
  std::string text = fmt::format("Bounded Recovery     on\nBR Interval          {}\nBR Directory         {}\n",
                                 format_duration(checkpointer.br_settings().interval), checkpointer.br_folder().string());
  if (const auto& br = checkpointer.br()) {
    text += fmt::format("Last BR Checkpoint   {}  at {}\nSaved Transactions   {} ({} bytes)\n",
                        checkpointer.durable().describe(br->position.point()), format_local_time(br->taken),
                        br->transactions, br->bytes);
  } else {
    text += "Last BR Checkpoint   none\n";
  }
  return text + fmt::format("Next BR Checkpoint   {}\n", format_local_time(checkpointer.next_br())) + oldest_log_line();
}

std::string SendCommands::cache_statistics() const {
  const CacheSettings& settings = around_.daemon.settings().extract.cache;
  const CacheStatistics now = around_.capture.open_transactions().statistics();
  return fmt::format(
      "CACHESIZE            {} bytes\nMemory In Use        {} bytes\nPeak Memory          {} bytes\n"
      "Open Transactions    {}\nSpilled Transactions {}\nSpill On Disk        {} bytes\nSpills Since Start   {}\n"
      "CACHEDIRECTORY       {}\n",
      settings.memory_bytes, now.memory_bytes, now.peak_memory_bytes, now.transactions, now.spilled_transactions,
      now.spill_bytes, now.spills, around_.daemon.home().resolve(settings.folder).string());
}

}  // namespace redogate::extract
