#include "extract/sources/postgres_wal/capture/transaction_output.h"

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
  if (warned_.insert(relation.table).second) log_warning(Code::kNoRowIdentity, no_old_row_warning(relation.name));
}

}  // namespace redogate::extract
