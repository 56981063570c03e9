#include <fmt/core.h>
#include <sys/wait.h>

#include <thread>

#include "admin/commands/commands.h"
#include "admin/groups/processes.h"
#include "admin/migration/verifier.h"
#include "common/base/text.h"
#include "common/daemon/group_lock.h"
#include "common/daemon/log.h"
#include "extract/sources/kinds/source_kinds.h"
#include "replicat/run/error_queue.h"

namespace redogate::admin {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kTablesInSnapshot = 50;
constexpr int kMostRounds = 5;

struct Result {
  Verdict verdict{};
  Verdict repaired{};
};

// Without the newest changes in the trail, there would be no telling which rows are in flight.
void wait_for_capture(const Pairing& pair, Lsn position) {
  if (GroupLock::holder(pair.home, pair.extract_group.name)) {
    if (pair.wait_for_capture(position, steady_clock() + 10min)) return;
    throw mistake(fmt::format("{} is more than ten minutes behind", to_string(pair.extract_group)), "Let it catch up.");
  }
  int outcome = 0;
  if (::waitpid(launch(pair.home, pair.extract_group, true), &outcome, 0) > 0 && outcome == 0) return;
  throw mistake(
      fmt::format("{} is not running, and failed to capture the latest changes", to_string(pair.extract_group)),
      fmt::format("See VIEW REPORT {}.", pair.extract_group.name));
}

// The first round compares all. Each further one takes by itself a table that is unsettled, or is to be repaired.
std::map<std::string, Result> compare_all(const Pairing& pair, const std::vector<TablePattern>& patterns,
                                          bool repairs) {
  const auto source = extract::open_snapshot(pair.of_extract);
  std::map<std::string, Result> results;
  const auto is_open = [&](const Verdict& verdict) {
    return !verdict.is_settled || (repairs && verdict.differing > 0);
  };
  for (int round = 0; round < kMostRounds; ++round) {
    if (round > 0 && std::ranges::none_of(results, [&](const auto& entry) { return is_open(entry.second.verdict); }))
      break;
    std::this_thread::sleep_for(round * 100ms);
    Verifier verifier{pair, *source, patterns, [&](Lsn position) { wait_for_capture(pair, position); }};
    const std::vector<std::string> names = verifier.names();
    for (std::span left{names}; !left.empty();) {
      const std::span some = left.first(std::min(left.size(), round == 0 ? kTablesInSnapshot : 1));
      left = left.subspan(some.size());
      if (round > 0 && !is_open(results[some.front()].verdict)) continue;
      if (round > 0 && repairs) {
        Verdict found = std::move(verifier.compare(some, true).at(some.front()));
        Verdict& repaired = results[some.front()].repaired;
        if (found.is_settled) {
          repaired.differing += found.differing;
          repaired.first.insert(repaired.first.end(), found.first.begin(), found.first.end());
        } else if (round + 1 == kMostRounds) {
          results[some.front()].verdict = std::move(found);
          continue;
        }
      }
      for (auto& [name, verdict] : verifier.compare(some, false)) results[name].verdict = std::move(verdict);
    }
  }
  return results;
}

// A repair would apply parked changes ahead of their retry, or undo writes that are on their way to the source.
void check_target_is_only_behind(const Call& call, const Pairing& pair, bool repairs) {
  const std::string& group = pair.replicat_group.name;
  if (const std::size_t parked = replicat::ErrorQueue{pair.home, group}.list().size(); parked > 0) {
    const std::string cause = fmt::format("the target lacks the {} transaction(s) in the error queue", parked);
    if (repairs) throw mistake(cause, fmt::format("Retry or delete them first; see LIST ERRORS {}.", group));
    call.session.user.warn(cause);
  }
  const ExtractSettings& capture = pair.of_extract.extract;
  const bool is_two_way =
      !capture.excluded_tags.empty() || !capture.filter_tables.empty() ||
      std::ranges::any_of(capture.tables.included, [](const TableRule& rule) { return !rule.toggles.replicates; }) ||
      std::ranges::any_of(pair.of_replicat.replicat.maps, [](const MapRule& rule) { return !rule.conflicts.empty(); });
  if (is_two_way && repairs)
    call.confirm(
        "This pair looks two-way, and REPAIR undoes writes to the target that the source lacks. Have those "
        "stopped, and all reached the source?");
}

void list_rows(const Verdict& verdict, std::string_view list, std::string_view ending, Answer& answer) {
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

Answer describe(const std::string& name, const Result& result) {
  const Verdict& verdict = result.verdict;
  const std::string outcome =
      !verdict.obstacle.empty() ? (verdict.differing > 0 ? "not repaired: " : "not compared: ") + verdict.obstacle
      : verdict.differing > 0   ? fmt::format("{} of {} row(s) differ", verdict.differing, verdict.rows)
                                : fmt::format("{} row(s), equal", verdict.rows);
  Answer answer;
  const auto unjudged = [](std::uint64_t rows, std::string_view why) {
    return rows > 0 ? fmt::format("; {} {}, and not judged", rows, why) : "";
  };
  answer.say(printable(fmt::format("{}: {}{}{}", name, outcome, unjudged(verdict.in_flight, "in flight"),
                                   unjudged(verdict.filtered, "there in spite of a filter"))));
  answer.set("table", name)
      .set("rows", verdict.rows)
      .set("shipped", verdict.shipped)
      .set("in_flight", verdict.in_flight)
      .set("filtered", verdict.filtered);
  answer.set("differing", verdict.differing).set("repaired", result.repaired.differing);
  answer.set("not_compared", verdict.obstacle.empty() ? Datum{nullptr} : Datum{verdict.obstacle});
  list_rows(result.repaired, "repairs", " (repaired)", answer);
  list_rows(verdict, "differences", "", answer);
  return answer;
}

}  // namespace

void verify(Call& call) {
  const Pairing pair{call};
  if (pair.of_replicat.database.is_kafka()) throw mistake("VERIFY compares tables, and a Kafka target has none");
  std::vector<TablePattern> patterns;
  bool repairs = false;
  while (!call.in.at_end()) {
    if (call.in.accept("TABLE")) {
      patterns.push_back(call.in.source_table());
    } else if (call.in.accept("REPAIR")) {
      repairs = true;
    } else {
      throw call.in.unexpected("TABLE or REPAIR");
    }
  }
  check_target_is_only_behind(call, pair, repairs);
  const std::map<std::string, Result> results = compare_all(pair, patterns, repairs);
  if (results.empty())
    throw mistake("no table is both captured and mapped, and named here", "See TABLE and MAP in the parameters.");
  std::size_t failed = 0;
  for (const auto& [name, result] : results) {
    call.answer.add("tables", describe(name, result));
    if (result.verdict.differing > 0 || !result.verdict.is_settled || result.verdict.is_missing) ++failed;
    for (const Difference& row : result.repaired.first)
      log_warning(Code::kVerify, fmt::format("repaired {} ({}), which was {}", name, row.key, row.kind));
    if (result.repaired.differing > 0)
      log_warning(Code::kVerify, fmt::format("repaired {} row(s) of {}", result.repaired.differing, name));
  }
  if (failed == 0) return;
  call.failures.emplace_back(Code::kVerify,
                             fmt::format("{} of {} table(s) differ, or could not be compared", failed, results.size()),
                             repairs ? "Load those with INSTANTIATE, TABLE and REPLACE."
                                     : "Add REPAIR to the command to mend the rows that differ.");
}

}  // namespace redogate::admin
