#include "admin/migration/comparison.h"

#include <fmt/core.h>

#include <thread>

#include "common/daemon/log.h"

namespace redogate::admin {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kTablesInSnapshot = 50;
constexpr int kMostRounds = 5;

bool needs_another_round(const Verdict& verdict, const ComparisonOptions& options) {
  return !verdict.is_settled || (options.repairs && verdict.differing > 0);
}

using Comparisons = std::map<std::string, TableComparison>;

void compare_every_table(Verifier& verifier, Comparisons& results) {
  const std::vector<std::string> names = verifier.names();
  for (std::span left{names}; !left.empty();) {
    const std::span some = left.first(std::min(left.size(), kTablesInSnapshot));
    left = left.subspan(some.size());
    for (auto& [name, verdict] : verifier.compare(some, false)) results[name].verdict = std::move(verdict);
  }
}

// A table by itself holds its snapshots for the shortest time, and so meets the fewest changes.
void compare_again(Verifier& verifier, const std::string& name, const ComparisonOptions& options, bool is_last_round,
                   TableComparison& result) {
  const std::span only_it{&name, 1};
  if (options.repairs) {
    Verdict found = std::move(verifier.compare(only_it, true).at(name));
    if (found.is_settled) {
      result.repaired.differing += found.differing;
      result.repaired.first.insert(result.repaired.first.end(), found.first.begin(), found.first.end());
    } else if (is_last_round) {
      result.verdict = std::move(found);  // It tells why the repair failed.
      return;
    }
  }
  result.verdict = std::move(verifier.compare(only_it, false).at(name));
}

void log_repairs(const Comparisons& results) {
  for (const auto& [name, result] : results) {
    for (const Difference& row : result.repaired.first)
      log_warning(Code::kVerify, fmt::format("repaired {} ({}), which was {}", name, row.key, row.kind));
    if (result.repaired.differing > 0)
      log_warning(Code::kVerify, fmt::format("repaired {} row(s) of {}", result.repaired.differing, name));
  }
}

}  // namespace

bool looks_two_way(const Pairing& pair) {
  const ExtractSettings& capture = pair.of_extract.extract;
  return !capture.excluded_tags.empty() || !capture.filter_tables.empty() ||
         std::ranges::any_of(capture.tables.included, [](const TableRule& rule) { return !rule.toggles.replicates; }) ||
         std::ranges::any_of(pair.of_replicat.replicat.maps,
                             [](const MapRule& rule) { return !rule.conflicts.empty(); });
}

void check_error_queue(const Pairing& pair, const ComparisonOptions& options,
                       const std::function<void(const std::string&)>& warn) {
  const std::size_t parked = pair.parked_transactions();
  if (parked == 0) return;
  const std::string cause = fmt::format("the target lacks the {} transaction(s) in the error queue", parked);
  if (options.repairs)
    throw mistake(cause, fmt::format("Retry or delete them first; see LIST ERRORS {}.", pair.replicat_group.name));
  warn(cause);
}

std::map<std::string, TableComparison> compare_tables(const Pairing& pair, const ComparisonOptions& options) {
  const auto source = pair.open_source();
  Comparisons results;
  const auto is_open = [&](const auto& entry) { return needs_another_round(entry.second.verdict, options); };
  for (int round = 0; round < kMostRounds; ++round) {
    std::this_thread::sleep_for(round * 100ms);
    // A new one for each round, since DDL may have changed the tables.
    Verifier verifier{pair, *source, options.tables, [&](Lsn position) { pair.capture_through(position); }};
    if (round == 0) {
      compare_every_table(verifier, results);
    } else {
      for (const std::string& name : verifier.names()) {
        TableComparison& result = results[name];
        if (needs_another_round(result.verdict, options))
          compare_again(verifier, name, options, round + 1 == kMostRounds, result);
      }
    }
    if (std::ranges::none_of(results, is_open)) break;
  }
  if (results.empty()) throw no_table_error();
  log_repairs(results);
  return results;
}

}  // namespace redogate::admin
