// The replicat's row in the checkpoint table, which is redogate.checkpoint unless the operator has named another.
#pragma once

#include "replicat/targets/postgres/own_tables.h"
#include "replicat/targets/postgres/step_runner.h"

namespace redogate::replicat {

class CheckpointRow {
 public:
  CheckpointRow(postgres::Connection& connection, CheckpointKey key);

  const CheckpointKey& key() const { return key_; }
  std::optional<Csn> read();
  Csn as_seen();  // By the open transaction.
  std::vector<AppliedAhead> ranges_as_seen();
  void create();
  void remove();
  std::optional<std::vector<AppliedAhead>> take_over(Csn checkpoint);  // Nothing if the row has moved.
  void forget_ranges();
  void commit_synchronously();

  // For any thread. A transaction that moves the row only at its end begins with share(), which read() waits for.
  StepRunner::Control move(Csn from, const Transaction& last) const;
  StepRunner::Control share() const;
  StepRunner::Control move_or_fail(Csn from, const Transaction& last) const;
  StepRunner::Control note_ahead_or_fail(AppliedAhead range) const;

 private:
  void begin_alone();
  void run_synchronously(const std::string& statement);

  postgres::Connection& connection_;
  CheckpointKey key_;
  std::string table_;  // Quoted.
  std::string ranges_;
  std::string writer_ = "0";  // Tells this run from any other.
  std::string synchronous_level_;
};

}  // namespace redogate::replicat
