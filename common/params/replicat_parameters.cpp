// The parameters of a replicat alone.
#include <algorithm>
#include <array>

#include "common/params/parameters.h"

namespace redogate::params {
namespace {

using enum Support;
using enum Role;

void set_group_size(Draft& draft, Given given) { draft.settings.replicat.group_operations = given.numbers[0]; }

constexpr auto kBatchOptions = std::to_array<Form>({
    {"BATCHTRANSOPS <n 1..1000000>", kBuilt, "As GROUPTRANSOPS.", set_group_size},
    {"BYTESPERQUEUE <n 1000..1000000000>", kBuilt, "The bytes of changes in one batch; 12 MB by default.",
     [](Draft& draft, Given given) { draft.settings.replicat.batch_bytes = given.numbers[0]; }},
    {"{OPSPERBATCH|OPSPERQUEUE|BATCHESPERQUEUE} <n 1..1000000000>", kIgnored,
     "batches are limited by their bytes alone."},
});

constexpr auto kCacheOptions = std::to_array<Form>({
    {"CACHESIZE <size 64KB..1024GB>", kBuilt, "Makes batches small enough for this much memory.",
     [](Draft& draft, Given given) {
       constexpr std::uint64_t kCopiesOfBatch = 4;  // Its plan and its statements too.
       draft.settings.replicat.batch_bytes =
           std::min(draft.settings.replicat.batch_bytes, given.numbers[0] / kCopiesOfBatch);
     }},
    {"CACHEDIRECTORY <folder> [<size 1MB..1048576GB>]", kIgnored,
     "a replicat streams large transactions, and never spills."},
});

}  // namespace

std::span<const Parameter> replicat_parameters() {
  static const auto table = std::to_array<Parameter>({
      {kReplicat, {"REPLICAT <group>", kBuilt, "Names the group. It comes first."}},
      {kReplicat,
       {"TARGETDB [LIBFILE <library> [SET <anything>]|<database>]", kBuilt,
        "As SOURCEDB, or \"sqlite:path\" for a SQLite file. LIBFILE, the form for Kafka, is not built yet.",
        set_database},
       database_options()},
      {kReplicat,
       {"GROUPTRANSOPS <n 1..1000000>", kBuilt,
        "Commits once a group of source transactions has this many changes. By default groups grow with the backlog, "
        "up to one batch.",
        set_group_size}},
      {kReplicat,
       {"BATCHSQL", kBuilt, "The default: folds changes and sends them as set statements, with the same result.",
        [](Draft& draft, Given) { draft.settings.replicat.batch_sql = true; }},
       kBatchOptions},
      {kReplicat,
       {"NOBATCHSQL", kBuilt, "Applies row by row.",
        [](Draft& draft, Given) { draft.settings.replicat.batch_sql = false; }}},
      {kReplicat, {"CACHEMGR", kBuilt, "Memory for changes that wait."}, kCacheOptions, kNeedsOptions},
      {kReplicat,
       {"{APPLYNOOPUPDATES|ALLOWNOOPUPDATES}", kIgnored, "an update that changes nothing is always applied."}},

      {kReplicat,
       {"{APPLY_PARALLELISM|MIN_APPLY_PARALLELISM|MAX_APPLY_PARALLELISM} <n 1..256>", kNotYet, "Parallel apply."}},
      {kReplicat, {"COMMIT_SERIALIZATION [FULL|DEPENDENT_TRANSACTIONS]", kNotYet, "The order of parallel commits."}},
      {kReplicat, {"DEFERAPPLYINTERVAL <time 0S..7D>", kNotYet, "Delayed apply."}},
      {kReplicat, {"SPECIALRUN", kNotYet, "Applies an initial load."}, {}, kPrelude},
      {kReplicat, {"END <anything>", kNotYet, "END RUNTIME ends such a run."}},

      {kReplicat,
       {"{MAXTRANSOPS|SPLIT_TRANS_RECS} <n 1..1000000000>", kIgnored, "transactions are always kept whole."}},
      {kReplicat,
       {"TRANSACTIONTIMEOUT <time 1S..365D>", kIgnored,
        "an unfinished transaction in the trail is undone when the extract withdraws it."}},
      {kReplicat,
       {"{MAP_PARALLELISM|MAXSQLSTATEMENTS|WARNRATE} <n 1..1000000000>", kIgnored,
        "it tunes something that Redogate does not have."}},
  });
  return table;
}

}  // namespace redogate::params
