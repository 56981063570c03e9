// The source's objects that TABLE and MAP take in, with their names on the target.
#pragma once

#include <set>

#include "admin/migration/sides.h"
#include "common/change/definition.h"

namespace redogate::admin {

struct ExpectedObject {
  std::shared_ptr<const Definition> definition;
  NameMapper names;
  bool is_compared = true;  // Else the command leaves it out.
};

struct ExpectedSchema {
  std::vector<ExpectedObject> objects;
  // By the target's names:
  std::set<std::string> schemas;  // Those that the objects are in.
  std::set<TableName> reshaped;   // The tables that are compared by their rows alone.
};

ExpectedSchema expected_schema(const Sides& sides);

}  // namespace redogate::admin
