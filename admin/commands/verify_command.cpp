#include "admin/commands/verify_command.h"

#include <fmt/core.h>

#include "admin/commands/commands.h"
#include "admin/commands/migration_commands.h"
#include "common/base/text.h"
#include "replicat/targets/kinds.h"

namespace redogate::admin {
namespace {

ComparisonOptions take_comparison_options(params::Scanner& in) {
  ComparisonOptions options;
  while (!in.at_end()) {
    if (in.accept("TABLE")) {
      options.tables.push_back(in.source_table());
    } else if (in.accept("REPAIR")) {
      options.repairs = true;
    } else if (!accept_exclusion(in, options)) {
      throw in.unexpected("TABLE, EXCLUDE or REPAIR");
    }
  }
  return options;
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

bool accept_exclusion(params::Scanner& in, ComparisonOptions& options) {
  if (!in.accept("EXCLUDE")) return false;
  options.excluded.push_back(in.source_table());
  return true;
}

bool verify_and_report(Call& call, const Pairing& pair, const ComparisonOptions& options) {
  const replicat::TargetKind& kind = replicat::target_kind(pair.of_replicat.database);
  if (!kind.keeps_rows) throw mistake(fmt::format("VERIFY compares tables, and a {} target has none", kind.name));
  check_error_queue(pair, options, call.warner());
  const std::map<std::string, TableComparison> results = compare_tables(pair, options);
  std::size_t failed = 0;
  for (const auto& [name, result] : results) {
    call.answer.add("tables", describe_comparison(name, result));
    if (result.has_failed()) ++failed;
  }
  if (failed == 0) return true;
  call.failures.emplace_back(Code::kVerify,
                             fmt::format("{} of {} table(s) differ, or could not be compared", failed, results.size()),
                             options.repairs ? "Load those with INSTANTIATE, TABLE and REPLACE."
                                             : "Add REPAIR to the command to correct the rows that differ.");
  return false;
}

void verify(Call& call) {
  const Pairing pair = take_pairing(call);
  const ComparisonOptions options = take_comparison_options(call.in);
  if (options.repairs && looks_two_way(pair)) {
    call.confirm(
        "This pair looks two-way, and REPAIR undoes writes to the target that the source lacks. Have those "
        "stopped, and all reached the source?");
  }
  verify_and_report(call, pair, options);
}

}  // namespace redogate::admin
