// The capabilities for what is not a row: DDL, sequences and large objects. All work within the target's transaction,
// and throw Refusal.
#pragma once

#include "common/change/object_change.h"
#include "replicat/targets/interface/ddl_outcome.h"

namespace redogate::replicat {

// A DDL record, with the names that its objects have on the target.
struct MappedDdl {
  const Ddl& source;
  TableName table;
  TableName from;
  TableName to;
  std::string statement;  // In the source's dialect.
  bool may_fail = false;  // Else a failure ends the transaction.
  TableName object{};
  bool may_replace = true;  // Else a definition fails if the target has the object with other code.
  NameMapper names{};       // For the SQL of a definition.
};

class DdlRunner {
 public:
  virtual ~DdlRunner() = default;

  // No table may be bound meanwhile. A Refusal leaves the transaction as it was.
  virtual DdlOutcome apply_ddl(const MappedDdl& ddl) = 0;
  virtual bool takes_definitions() const { return false; }  // Views, functions, policies and privileges.
  virtual bool has_inheritance() const = 0;                 // A child table can be created under its parent.
  virtual bool adds_foreign_keys() const = 0;               // To a table that exists.
};

class SequenceStore {
 public:
  virtual ~SequenceStore() = default;

  // A sequence goes back only if it restarts. False if it ought to be there and is not.
  virtual bool set_sequence(const SequenceValue& sequence, const TableName& name, const TableName& owner) = 0;
};

class LargeObjectStore {
 public:
  virtual ~LargeObjectStore() = default;

  virtual void change_large_object(const LargeObjectChange& change) = 0;
  virtual void remove_large_objects() = 0;  // All of them, before a first copy.
};

}  // namespace redogate::replicat
