// The DDL that takes a target from the objects as they were to the objects as they are.
//
// The log has no statements, only their net effect between two row changes. So the order is made here: what is in the
// way is dropped, names are traded, the rest is created and altered, and what was still in use is dropped last.
#pragma once

#include <deque>

#include "extract/sources/postgres_wal/ddl/catalog_changes.h"
#include "extract/sources/postgres_wal/ddl/difference.h"
#include "extract/sources/postgres_wal/ddl/object_reader.h"

namespace redogate::extract {

struct Script {
  const std::deque<Difference>& differences;  // Parents first, and otherwise in the order of their first changes.
  const CatalogChanges& changes;
  const ObjectReader& reader;  // Of the present state.
  const DdlFilter& filter;
  const std::set<Oid>& rewritten;  // The tables whose rows are being computed anew.
  std::function<void(const Ddl&)> write;

  std::map<ObjectKey, const Difference*> by_key{};
  std::set<Oid> parked{};  // The schemas and types that are, until they are dropped.
  std::set<Oid> assured_schemas{};

  const Difference* find(ObjectKey key) const;
  void add(const Ddl& ddl, bool mapped) const;
  void assure_schema(Oid schema, bool mapped);  // For one that no TABLE names, and so the target may lack.
  // A record about `object`, with these of its table's columns.
  static Ddl start(DdlVerb verb, const Object& object, SqlText statement,
                   const std::vector<std::int16_t>& columns = {});
  static Ddl start(DdlVerb verb, const Object& object, const Part& part, SqlText statement);
  // An object's earlier name, once the schemas have their new ones.
  ObjectName earlier_name(const Object& before) const;
  // For targets that keep values as text: those of this type read differently from here on.
  void respell(const Object& type, const std::string& label, const std::optional<std::string>& new_label) const;
};

SqlText alter(const Object& object, bool only = false);  // "ALTER TABLE t ", to go on from.
std::string describe(const Part& part);                  // "index i"

void drop_what_is_in_the_way(const Script& script);
void trade_names(Script& script);
void create_and_alter(Script& script);
void drop_the_rest(const Script& script);

}  // namespace redogate::extract
