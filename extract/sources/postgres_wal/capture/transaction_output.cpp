#include "extract/sources/postgres_wal/capture/transaction_output.h"

#include <fmt/core.h>

#include "common/daemon/log.h"

namespace redogate::extract {

void TransactionOutput::write(const Transaction& transaction, const ObjectChange& change) {
  begin_once(transaction);
  sink_.append(change);
}

void TransactionOutput::count_as_ignored(const Relation& relation) {
  if (relation.counts == nullptr) relation.counts = &statistics_.counts_of({relation.name, relation.name});
  ++(*relation.counts)[Counter::kIgnored];
}

void TransactionOutput::warn_of_no_old_row(const Relation& relation) {
  if (!warned_.insert(relation.table).second) return;
  log_warning(
      Code::kNoRowIdentity,
      fmt::format("a change of {0} was read before the table needed its old rows, so the trail does not say which "
                  "row it is for, and a replicat stops at it. Next step: copy the table afresh with INSTANTIATE "
                  "..., TABLE {0}, REPLACE.",
                  to_string(relation.name)));
}

}  // namespace redogate::extract
