// A replicat's own tables in a MySQL target, and its rows there.
//
// The row moves last in a transaction, and only for the run whose number it has as its `writer`. So a run that has been
// replaced commits nothing. Each transaction also shares a lock on a note, the gate, which a repair takes for itself.
#pragma once

#include "common/mysql/writer_mark.h"
#include "replicat/checkpoint/checkpoint_key.h"
#include "replicat/targets/interface/sql_session.h"
#include "replicat/targets/mysql/client.h"

namespace redogate::replicat::mysql {

// They are in the database of TARGETDB, so that a dump of it has them, unless CHECKPOINTTABLE names another place.
CheckpointTables own_tables_for(const TableName& checkpoints, const std::string& database);
bool create_own_tables(Client& client, const CheckpointTables& tables);  // False if they were there.

class CheckpointRow {
 public:
  CheckpointRow(Client& client, const CheckpointKey& key);

  const CheckpointTables& tables() const { return tables_; }

  // These four are transactions of their own.
  std::optional<Csn> read();  // It waits for a commit that is under way.
  void create();
  void remove();
  bool take_over(Csn checkpoint);

  Csn as_seen();
  std::vector<AppliedAhead> ranges();
  void forget_ranges(std::optional<Csn> through);

  // Statements, for any connection. The last three must find one row.
  std::string beginning(bool shuts_gate = false) const;
  std::string move(Csn from, const Transaction& last, const WriterMark& mark) const;
  std::string note_ahead(AppliedAhead range, const WriterMark& mark) const;
  std::string sign(const WriterMark& mark) const;  // It leaves the checkpoint where it is.

 private:
  std::string is_at(Csn csn) const;

  Client& client_;
  CheckpointTables tables_;
  std::string table_;
  std::string own_values_;
  std::string is_own_;
  std::string gate_;
  std::string scope_;
  std::string writer_ = "0";
};

}  // namespace redogate::replicat::mysql
