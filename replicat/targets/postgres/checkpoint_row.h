// The replicat's row in the checkpoint table, which is redogate.checkpoint unless the operator has named another.
#pragma once

#include "common/postgres/connection.h"
#include "replicat/apply/target.h"

namespace redogate::replicat {

void create_checkpoint_table(postgres::Connection& connection, const TableName& table);

class CheckpointRow {
 public:
  CheckpointRow(postgres::Connection& connection, CheckpointKey key);

  const CheckpointKey& key() const { return key_; }
  std::optional<Csn> read();
  void create();
  void remove();
  std::string move_statement() const;  // It must touch one row.
  std::vector<std::string> move_parameters(Csn from, const Transaction& last) const;
  void commit_synchronously();

 private:
  void run_synchronously(const std::string& statement);

  postgres::Connection& connection_;
  CheckpointKey key_;
  std::string table_;  // Quoted.
  std::string synchronous_level_;
};

}  // namespace redogate::replicat
