// DDL, and what stands in for a source's cascades.
#pragma once

#include "replicat/targets/interface/object_stores.h"
#include "replicat/targets/mysql/ddl_progress.h"

namespace redogate::replicat::mysql {

// The target's transaction, which DDL cuts into.
class OpenTransaction {
 public:
  virtual ~OpenTransaction() = default;
  virtual void commit_so_far() = 0;  // The checkpoint stays.
  virtual void begin_again() = 0;
  virtual WriterMark mark() const = 0;
};

class DdlWriter {
 public:
  DdlWriter(Client& client, DdlProgress& progress, OpenTransaction& transaction)
      : client_{client}, progress_{progress}, transaction_{transaction} {}

  // Both throw Refusal.
  DdlOutcome apply(const MappedDdl& ddl);
  void create_table(const TableDefinition& table, const TableName& name);

 private:
  void run(const TableName& table, const std::function<void()>& statements);
  void execute(const std::string& statement) { client_.execute_ddl(transaction_.mark().as_comment() + statement); }
  DdlOutcome alter_table(const MappedDdl& ddl, const Table& table);
  void drop_table(const TableName& name, bool is_there);
  void respell(const MappedDdl& ddl, const Table& table);
  void create_database(const std::string& name);

  Client& client_;
  DdlProgress& progress_;
  OpenTransaction& transaction_;
};

bool has_database(Client& client, const std::string& name);

}  // namespace redogate::replicat::mysql
