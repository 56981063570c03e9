// INSTANTIATE, VERIFY and WAIT: their words and their answers. The work is in admin/migration.
#include <fmt/core.h>

#include "admin/commands/pair_commands.h"
#include "admin/commands/progress_bar.h"
#include "admin/migration/comparison.h"
#include "admin/migration/catching_up.h"
#include "admin/migration/first_copy.h"
#include "common/base/text.h"
#include "replicat/targets/kinds.h"

namespace redogate::admin {
namespace {

constexpr std::size_t kMostOmissionsShown = 10;

CopyOptions take_copy_options(params::Scanner& in) {
  CopyOptions options;
  while (!in.at_end()) {
    if (in.accept("TABLE")) {
      options.tables.push_back(in.source_table());
    } else if (in.accept("REPLACE")) {
      options.replaces = true;
    } else if (in.accept("PARALLEL")) {
      options.threads = in.number("PARALLEL", 1, 64);
    } else {
      throw in.unexpected("TABLE, REPLACE or PARALLEL");
    }
  }
  return options;
}

ComparisonOptions take_comparison_options(params::Scanner& in) {
  ComparisonOptions options;
  while (!in.at_end()) {
    if (in.accept("TABLE")) {
      options.tables.push_back(in.source_table());
    } else if (in.accept("REPAIR")) {
      options.repairs = true;
    } else {
      throw in.unexpected("TABLE or REPAIR");
    }
  }
  return options;
}

CopyResult copy_with_progress_bar(const Call& call, const Pairing& pair, const CopyOptions& options) {
  ProgressBar bar;
  const auto show = [&](const CopyProgress& progress) {
    if (pair.far_extract != nullptr) return pair.far_extract->show_progress(progress.share_done, progress.rows, progress.taken);
    bar.show(progress.share_done, progress.rows, progress.taken);
  };
  return make_first_copy(pair, options, {.on_warning = call.warner(), .on_progress = show});
}

void list_omissions(Call& call, const std::vector<std::string>& omissions) {
  call.answer.begin_list("omitted");
  for (std::size_t index = 0; index < omissions.size(); ++index) {
    call.answer.add_value("omitted", omissions[index]);
    if (index < kMostOmissionsShown) call.session.user.warn("not created as on the source: " + omissions[index]);
  }
  if (omissions.size() > kMostOmissionsShown)
    call.session.user.warn(fmt::format("and {} more, which VIEW GGSEVT lists", omissions.size() - kMostOmissionsShown));
}

void list_differences(const Verdict& verdict, std::string_view list, std::string_view ending, Answer& answer) {
  answer.begin_list(list);
  for (const Difference& row : verdict.first) {
    answer.add(list, Answer{}
                         .say(fmt::format("  ({}) is {}{}{}{}", row.key, row.kind, row.details.empty() ? "" : ": ",
                                          row.details, ending))
                         .set("key", row.key)
                         .set("kind", row.kind)
                         .set("details", row.details));
  }
  if (verdict.differing > verdict.first.size())
    answer.say(fmt::format("  and {} more{}", verdict.differing - verdict.first.size(), ending));
}

std::string outcome_of(const Verdict& verdict) {
  if (!verdict.obstacle.empty())
    return (verdict.differing > 0 ? "not repaired: " : "not compared: ") + verdict.obstacle;
  if (verdict.differing > 0) return fmt::format("{} of {} row(s) differ", verdict.differing, verdict.rows);
  return fmt::format("{} row(s), equal", verdict.rows);
}

Answer describe_comparison(const std::string& name, const TableComparison& result) {
  const Verdict& verdict = result.verdict;
  Answer answer;
  const auto unjudged = [](std::uint64_t rows, std::string_view why) {
    return rows > 0 ? fmt::format("; {} {}, and not judged", rows, why) : "";
  };
  answer.say(printable(fmt::format("{}: {}{}{}", name, outcome_of(verdict), unjudged(verdict.in_flight, "in flight"),
                                   unjudged(verdict.filtered, "there in spite of a filter"))));
  answer.set("table", name)
      .set("rows", verdict.rows)
      .set("shipped", verdict.shipped)
      .set("in_flight", verdict.in_flight)
      .set("filtered", verdict.filtered);
  answer.set("differing", verdict.differing).set("repaired", result.repaired.differing);
  answer.set("not_compared", verdict.obstacle.empty() ? Datum{nullptr} : Datum{verdict.obstacle});
  list_differences(result.repaired, "repairs", " (repaired)", answer);
  list_differences(verdict, "differences", "", answer);
  return answer;
}

}  // namespace

void instantiate_pair(Call& call, const Pairing& pair) {
  const CopyResult result = copy_with_progress_bar(call, pair, take_copy_options(call.in));
  list_omissions(call, result.omissions);
  if (result.rows_set_aside > 0)
    call.session.user.warn(fmt::format("{} row(s) were set aside; see {} and VIEW GGSEVT", result.rows_set_aside,
                                       load_discard_file(pair).string()));
  call.answer.say(to_string(result) + (result.replicat_runs ? "" : " Start the groups, and the changes since follow."));
  call.answer.set("tables", result.tables)
      .set("rows", result.rows)
      .set("set_aside", result.rows_set_aside)
      .set("seconds", result.taken);
}

void verify_pair(Call& call, const Pairing& pair) {
  const replicat::TargetKind& kind = replicat::target_kind(pair.of_replicat.database);
  if (!kind.keeps_rows) throw mistake(fmt::format("VERIFY compares tables, and a {} target has none", kind.name));
  const ComparisonOptions options = take_comparison_options(call.in);
  check_error_queue(pair, options, call.warner());
  if (options.repairs && looks_two_way(pair)) {
    call.confirm(
        "This pair looks two-way, and REPAIR undoes writes to the target that the source lacks. Have those "
        "stopped, and all reached the source?");
  }
  const std::map<std::string, TableComparison> results = compare_tables(pair, options);
  std::size_t failed = 0;
  for (const auto& [name, result] : results) {
    call.answer.add("tables", describe_comparison(name, result));
    if (result.has_failed()) ++failed;
  }
  if (failed == 0) return;
  call.failures.emplace_back(Code::kVerify,
                             fmt::format("{} of {} table(s) differ, or could not be compared", failed, results.size()),
                             options.repairs ? "Load those with INSTANTIATE, TABLE and REPLACE."
                                             : "Add REPAIR to the command to correct the rows that differ.");
}

void wait_for_pair(Call& call, const Pairing& pair) {
  Duration timeout = std::chrono::minutes{10};
  if (call.in.accept("TIMEOUT")) timeout = call.in.duration("TIMEOUT", "1S", "7D");
  call.in.expect_end();
  const Instant began = steady_clock();
  const Lsn position = wait_until_target_is_current(pair, began + timeout);
  call.answer.say(fmt::format("The target has all that the source committed before LSN {}.", to_string(position)));
  call.answer.set("lsn", to_string(position))
      .set("seconds", std::chrono::duration_cast<Duration>(steady_clock() - began));
}

}  // namespace redogate::admin
