// VERIFY: compares the tables of a pair in rounds, until each has a verdict that changes in flight no longer upset.
#pragma once

#include "admin/migration/verifier.h"

namespace redogate::admin {

struct ComparisonOptions {
  std::vector<TablePattern> tables{};  // None means all.
  bool repairs = false;
  std::vector<TablePattern> excluded{};
};

struct TableComparison {
  Verdict verdict{};   // Of the table as it is now.
  Verdict repaired{};  // The differences that are gone.

  bool has_failed() const { return verdict.differing > 0 || !verdict.is_settled || verdict.is_missing; }
};

// Whether the parameters suggest that the target takes writes of its own, which a repair would undo.
bool looks_two_way(const Pairing& pair);

// By the name of the target's table; never empty. Repairs go into the event log.
std::map<std::string, TableComparison> compare_tables(const Pairing& pair, const ComparisonOptions& options);

// Warns if transactions are in the error queue. A repair is refused then, as it would apply them ahead of their retry.
void check_error_queue(const Pairing& pair, const ComparisonOptions& options,
                       const std::function<void(const std::string&)>& warn);

}  // namespace redogate::admin
