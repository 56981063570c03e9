// VERIFY: compares the tables of a pair in rounds, until each has a verdict that changes in flight no longer upset, and
// then all else that the pair takes in.
#pragma once

#include "admin/migration/findings.h"
#include "admin/migration/verifier.h"

namespace redogate::admin {

struct TableComparison {
  Verdict verdict{};   // Of the table as it is now.
  Verdict repaired{};  // The differences that are gone.
};

// What the options leave out, or the target cannot have, is absent.
struct Comparison {
  std::map<std::string, TableComparison> tables;  // By the name of the target's.
  Findings stray_tables;
  std::optional<Findings> sequences;
  std::optional<Findings> large_objects;
  bool is_translated = false;  // Then `schema` only lists what has no translation.
  std::optional<Findings> schema;
  std::optional<Error> delay;  // Why what is in flight has not arrived.
};

// Repairs go into the event log.
Comparison compare_pair(const Pairing& pair, const ComparisonOptions& options);

// Warns if transactions are in the error queue. A repair is refused then, as it would apply them ahead of their retry.
void check_error_queue(const Pairing& pair, const ComparisonOptions& options,
                       const std::function<void(const std::string&)>& warn);

}  // namespace redogate::admin
