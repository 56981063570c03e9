// The source's objects that TABLE and MAP take in, with their names on the target.
#pragma once

#include <set>

#include "admin/migration/sides.h"
#include "common/change/definition.h"

namespace redogate::admin {

struct ExpectedObject {
  std::shared_ptr<const Definition> definition;
  NameMapper names;
  bool is_compared = true;   // Else the command leaves it out.
  bool only_guards = false;  // See SchemaStep.
  std::string omitted{};     // Why a first copy cannot make it.
};

struct ExpectedSchema {
  std::vector<ExpectedObject> objects;
  // By the target's names:
  std::set<std::string> schemas;  // Those that are taken in whole.
  std::set<TableName> relations;  // The source's tables and views, also those that are reshaped or not taken in.
};

ExpectedSchema expected_schema(const Sides& sides);

}  // namespace redogate::admin
