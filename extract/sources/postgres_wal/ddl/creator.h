// Creates the new objects of a script, each before the first statement that names it.
#pragma once

#include "extract/sources/postgres_wal/ddl/definer.h"
#include "extract/sources/postgres_wal/ddl/script.h"

namespace redogate::extract {

class Creator {
 public:
  explicit Creator(Script& script);

  void add(const Ddl& ddl, bool mapped);  // After whatever it needs.
  void create(const Difference& difference);
  void provide_uses(const Difference& difference);  // What a changed object names, and did not before.
  void write_owed() { definer_.write_all(); }
  void add_part(const Object& object, const Part& part, bool mapped, DdlCondition condition = DdlCondition::kAlways);
  // The statement leaves `what` out, and the operator is told.
  void report(Ddl ddl, const std::string& what, const Derived& derived, bool mapped) const;

  // A new table that was created below its parent has its columns, and needs no attaching.
  bool was_created_below_parent(const Object& table) const { return below_parent_.contains(table.class_id); }
  bool inherits_not_null(const Object& table, const std::string& column);

 private:
  void create_prerequisite(const ObjectName& name);
  const Object* parent_with(Oid id);
  bool require(ObjectKey key);
  void create(const Object& object, bool as_prerequisite, DdlCondition condition);
  SqlText table_statement(const Object& table);
  bool can_be_created_below_parent(const Object& table);

  Script& script_;
  Definer definer_;
  std::map<ObjectKey, const Object*> new_objects_;
  std::map<Oid, std::optional<Object>> parents_;
  std::set<ObjectKey> done_;
  std::set<Oid> below_parent_;
};

SqlText column_declaration(const Column& column);  // Without NOT NULL.

}  // namespace redogate::extract
