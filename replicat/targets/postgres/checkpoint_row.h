// The replicat's row in redogate.checkpoint.
#pragma once

#include "common/postgres/connection.h"
#include "replicat/apply/target.h"

namespace redogate::replicat {

class CheckpointRow {
 public:
  // Moves the row. Its parameters are those of move_parameters(), and it must touch one row.
  static const char* const kMoveStatement;

  CheckpointRow(postgres::Connection& connection, CheckpointKey key);

  const CheckpointKey& key() const { return key_; }
  std::optional<Csn> read();
  void create();
  void remove();
  std::vector<std::string> move_parameters(Csn from, const Transaction& last) const;
  void commit_synchronously();

 private:
  bool table_exists();
  void run_synchronously(const std::string& statement);

  postgres::Connection& connection_;
  CheckpointKey key_;
  std::string synchronous_level_;
};

}  // namespace redogate::replicat
