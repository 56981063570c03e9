// The capability of a target whose schema can be compared with a PostgreSQL source's. It changes nothing, works outside
// any transaction, and throws Refusal.
#pragma once

#include <map>

#include "common/change/definition.h"

namespace redogate::replicat {

// What an object does to the results of a table, or to who may see them.
struct Influence {
  ObjectAddress object;  // With no catalog, it is a fault of the table itself.
  TableName table;       // With only a schema, or nothing, for the tables to come.
  std::string text;      // "fires"
  std::string column;    // If it is a fault only where the source lacks this column.
};

// An object as the server has understood it: each aspect with its value, such as "type" of a column.
struct Aspect {
  std::string column;  // Empty for the whole object.
  std::string name;

  friend auto operator<=>(const Aspect&, const Aspect&) = default;
};
using Aspects = std::map<Aspect, std::string>;

class SchemaInspector {
 public:
  virtual ~SchemaInspector() = default;

  virtual int major_version() const = 0;
  virtual std::string role() = 0;  // The replicat's.
  virtual std::vector<Definition> definitions() = 0;
  virtual std::vector<Influence> influences() = 0;

  // Creates the object apart from all others, with `owner`'s rights, and takes it back. So two texts for one object
  // have equal aspects, whichever servers wrote them. Nothing for a kind whose text has only one form.
  virtual std::optional<Aspects> try_out(const Definition& definition, const NameMapper& names,
                                         const std::string& owner) = 0;
};

}  // namespace redogate::replicat
