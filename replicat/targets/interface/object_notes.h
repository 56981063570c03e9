// The notes that tell which of a target's objects came from the source.
#pragma once

#include "common/change/table_definition.h"

namespace redogate::replicat {

inline constexpr const char* kObjectsScope = "objects";
inline constexpr const char* kReplica = "replica";

// The note's name. `table` is given for a trigger, policy or rule.
inline std::string object_note(const std::string& type, const TableName& object, const TableName& table = {}) {
  return type + ' ' + to_string(object) + (table.table.empty() ? "" : " on " + to_string(table));
}

}  // namespace redogate::replicat
