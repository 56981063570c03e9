// CUTOVER: decides whether the application can move to the target, and makes the target ready for it.
//
//  1. See that nothing writes to the source, and wait until the target has all that was committed.
//  2. Bring what the log does not carry: unlogged tables, and then the contents of materialized views.
//  3. Verify.
//  4. See that nothing has written since before 1. What was brought and compared is then what the source has now.
//  5. Give the sequences their exact values. The trail has no more values for them, so they stay.
//  6. Set up the reverse pair, if that is asked for.
//
// Until 5 the pair can go on as it was. The source hands out some numbers of a sequence without logging them, so an
// exact value would fall behind if it went on being used: after a failure in 5 or 6 the sequences are put ahead again.
#pragma once

#include "admin/migration/reverse_pair.h"

namespace redogate::admin {

struct CutoverOptions {
  Duration timeout = std::chrono::minutes{10};  // Of each wait.
  std::vector<TablePattern> excluded{};
  bool brings_sequences = true;
  bool reverses = false;
};

struct CutoverListener {
  std::function<void(const std::string&)> on_warning;
  std::function<void(const std::string&)> on_step;  // What has been done, in a sentence.
  std::function<void(const std::string&)> confirm;  // Throws unless the operator says yes.
  std::function<std::vector<Error>()> verify;       // Returns why the target is not known to be equal.
};

struct CutoverResult {
  std::vector<Error> reasons{};  // For no go.
  Lsn position{};
  std::size_t unlogged_tables = 0;
  std::size_t materialized_views = 0;
  std::size_t sequences = 0;
  std::optional<ReversePair> reverse{};  // On go only.
};

CutoverResult make_cutover(const Pairing& pair, const CutoverOptions& options, const CutoverListener& listener);

}  // namespace redogate::admin
