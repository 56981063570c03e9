// The DDL that takes a target from the objects as they were to the objects as they are.
//
// The log has no statements, only their net effect between two row changes. So the order is made here, in four steps:
// 1. drop_what_is_in_the_way: constraints, views, columns, tables and sequences. That frees their names, and nothing
//    that is about to go can block a later step.
// 2. apply_renames. An object whose name another one wants is first "parked" under a name made of its OID, so that
//    swaps and cycles of names work.
// 3. create_and_alter: each new object before the first statement that names it, foreign keys after all keys, and last
//    the definitions that only the server can write: see owed.h.
// 4. drop_the_rest: types, schemas and extensions, which may have been in use until step 3.
#pragma once

#include <deque>

#include "extract/sources/postgres_wal/ddl/catalog_changes.h"
#include "extract/sources/postgres_wal/ddl/difference.h"
#include "extract/sources/postgres_wal/ddl/object_reader.h"

namespace redogate::extract {

class OwedDefinitions;

struct Script {
  const std::deque<Difference>& differences;  // Parents first, and otherwise in the order of their first changes.
  const CatalogChanges& changes;
  const ObjectReader& reader;  // Of the present state.
  const DdlFilter& filter;
  const std::set<Oid>& rewritten;  // The tables whose rows are being computed anew.
  std::function<void(const Ddl&)> write;
  OwedDefinitions& owed;

  std::map<ObjectKey, const Difference*> by_key{};
  std::set<Oid> parked{};  // The schemas and types that keep their parked names until step 4 drops them.
  std::set<Oid> ensured_schemas{};

  const Difference* find(ObjectKey key) const;
  void add(const Ddl& ddl, bool mapped) const;
  // Creates the schema if it is missing. One that a TABLE statement names is taken to be there.
  void ensure_schema(Oid schema, bool mapped);
  // A record about `object`, with these of its table's columns.
  static Ddl start(DdlVerb verb, const Object& object, SqlText statement,
                   const std::vector<std::int16_t>& columns = {});
  static Ddl start(DdlVerb verb, const Object& object, const Part& part, SqlText statement);
  // An object's earlier name, once the schemas have their new ones.
  ObjectName earlier_name(const Object& before) const;
  // Tells targets that keep values as text that the text of this type's values changes: an enum's `label` becomes
  // `new_label`. For a composite there is no new label, and `label` has a character for each field: see renames.cpp.
  void respell(const Object& type, const std::string& label, const std::optional<std::string>& new_label) const;
};

SqlText alter(const Object& object, bool only = false);  // "ALTER TABLE t ", to go on from.
std::string describe(const Part& part);                  // "index i"

void drop_what_is_in_the_way(const Script& script);
void apply_renames(Script& script);
void create_and_alter(Script& script);
void drop_the_rest(const Script& script);

}  // namespace redogate::extract
