// The capabilities for what is not a row: DDL, sequences and large objects. All work within the target's transaction,
// and throw Refusal.
#pragma once

#include <span>

#include "common/change/object_change.h"
#include "common/change/position.h"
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

struct Obstacles {
  std::vector<std::string> causes{};
  std::string next_step{};
};

class DdlRunner {
 public:
  virtual ~DdlRunner() = default;

  // No table that it reaches may be bound meanwhile. A Refusal leaves the transaction as it was.
  virtual DdlOutcome apply_ddl(const MappedDdl& ddl) = 0;
  virtual bool has_inheritance() const = 0;  // A child table can be created under its parent.

  virtual bool takes_cascades() const { return false; }  // It runs the statement of DdlEffect::kCascade.

  // It makes tables of another kind of server, commits what came before each statement, and notes how far that was. The
  // records of a transaction before the one that it has reached are not to be applied again.
  virtual bool translates() const { return false; }
  virtual void reach_record(Csn /*transaction*/, std::uint64_t /*number*/) {}
  virtual std::uint64_t record_reached_in(Csn /*transaction*/) const { return 0; }

  // It follows DdlEffect::kDefine. Then it can also tell beforehand what would keep it from applying such records.
  virtual bool takes_definitions() const { return false; }
  virtual Obstacles obstacles_to(std::span<const MappedDdl> /*records*/) { return {}; }
};

// For the database's own materialized views.
class ViewRefresher {
 public:
  virtual ~ViewRefresher() = default;

  virtual bool refresh_view(const TableName& name, bool with_data) = 0;  // As its owner. False if there is none.
};

class SequenceStore {
 public:
  virtual ~SequenceStore() = default;

  // A sequence goes back only if it restarts. False if it ought to be there and is not.
  virtual bool set_sequence(const SequenceValue& sequence, const TableName& name, const TableName& owner) = 0;
  // Those that take numbers from it through a default, and the partitioned tables above them.
  virtual std::vector<TableName> tables_using(const TableName& /*sequence*/) { return {}; }
};

class LargeObjectStore {
 public:
  virtual ~LargeObjectStore() = default;

  virtual void change_large_object(const LargeObjectChange& change) = 0;
  virtual bool set_large_object_access(std::uint32_t id, const Access& access) = 0;  // False if it keeps the object.
  virtual bool has_large_object(std::uint32_t id) = 0;  // Other replicats that ask then wait for the commit.
  virtual bool is_empty_large_object(std::uint32_t id) = 0;
  virtual void remove_large_objects() = 0;  // All of them, before a first copy.
};

}  // namespace redogate::replicat
