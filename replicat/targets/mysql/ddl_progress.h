// MySQL commits before and after DDL, so a source transaction with DDL takes several of the target's.
//
// Why it is still applied once. The commit before a statement notes which record of the transaction that is, and a
// digest of its table. A later run skips the records before that one. If the table has another digest by then, the
// statement has run: the server does each whole or not at all, and a named lock makes the run wait for one that is
// still under way. The notes go with the commit that moves the checkpoint past the transaction.
#pragma once

#include "replicat/targets/interface/note_store.h"
#include "replicat/targets/mysql/checkpoint_row.h"

namespace redogate::replicat::mysql {

class DdlProgress {
 public:
  DdlProgress(Client& client, const CheckpointKey& key, const CheckpointTables& tables);

  void load(Csn checkpoint);  // Outside a transaction.
  std::uint64_t record_reached_in(Csn transaction) const;
  void reach_record(Csn checkpoint, Csn transaction, std::uint64_t number);
  void leave_record() { place_.clear(); }

  bool has_run_on(const TableName& table);
  // `commit` ends the open transaction, and `run` is the DDL.
  void run_on(const TableName& table, const std::function<void()>& commit, const std::function<void()>& run);
  void forget();  // In the transaction that moves the checkpoint.

 private:
  std::string digest_of(const TableName& table);
  void wait_for_lock();

  Client& client_;
  std::string notes_;
  std::string scope_;
  std::string lock_;
  Notes stored_;
  std::string place_;  // Of the record in hand.
  Csn checkpoint_;
};

}  // namespace redogate::replicat::mysql
