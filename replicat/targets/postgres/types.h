// What the target's catalogs say of a type, in terms that do not depend on the search path.
#pragma once

#include "common/change/type_shape.h"
#include "common/postgres/connection.h"

namespace redogate::replicat {

// These three take SQL expressions, and give SQL.
// A subquery of one row: the `oid` of the type under any domains, and the `modifier` that holds for it.
std::string base_type_query(std::string_view type, std::string_view modifier);
std::string type_name_query(std::string_view type, std::string_view modifier);  // With its schema, unless built in.
// An operator of the type's default index, as OPERATOR(schema.=).
enum class Comparison { kEqual = 3, kGreater = 5 };
std::string operator_query(std::string_view base_type, Comparison comparison);

TypeShape ask_type_shape(postgres::Connection& connection, std::uint32_t base_type);

}  // namespace redogate::replicat
