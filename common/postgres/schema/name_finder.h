// Finds the names of objects in SQL that a server wrote under an empty search path.
#pragma once

#include <map>

#include "common/change/sql_text.h"

namespace redogate::postgres {

struct KnownName {
  ObjectName object;
  bool is_routine = false;  // It may share its name with a table or a type.
};
using KnownNames = std::multimap<TableName, KnownName>;

// The same SQL, with each known name as a piece of its own. Constants stay text, but for those of regclass and its
// like.
SqlText with_names_apart(std::string_view sql, const KnownNames& known);

// The parts of a list with commas, which may also be within quotes.
std::vector<std::string> split_sql_list(std::string_view list);
std::string unquoted_name(std::string_view name);

}  // namespace redogate::postgres
