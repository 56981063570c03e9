#pragma once

#include <string>

#include "common/change/table_definition.h"

namespace redogate::replicat {

// Whose checkpoint row it is.
struct CheckpointKey {
  std::string group;
  std::string trail_id;
  TableName table;  // Where the row is, in a target that lets the operator choose.

  std::string scope() const { return group + ' ' + trail_id; }  // Of its notes, which go when it does.
};

}  // namespace redogate::replicat
