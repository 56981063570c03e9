// What objects need, and the names that their SQL may therefore have in it.
#pragma once

#include <map>

#include "common/change/definition.h"
#include "common/postgres/connection.h"
#include "common/postgres/schema/name_finder.h"

namespace redogate::postgres {

struct Dependencies {
  std::vector<ObjectAddress> needs;
  std::vector<ObjectAddress> columns;
  std::vector<ObjectAddress> needs_of_shape;  // Without those of a view's query.
  KnownNames names;
};

// By OID. `ids` is an oid[] of that catalog's rows.
std::map<std::uint32_t, Dependencies> read_dependencies(Connection& connection, std::uint32_t catalog,
                                                        const std::string& ids);

}  // namespace redogate::postgres
