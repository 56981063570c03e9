// Which of a database's objects a first copy takes, given what the parameters say of each.
#pragma once

#include <functional>

#include "common/change/definition.h"

namespace redogate::postgres {

enum class Standing : std::uint8_t {
  kWanted,
  kIfNeeded,  // Also for what belongs to a table, a view or a domain: it comes with that.
  kLeftOut,
  kThere,     // A table that the target may have, though not from this copy.
  kReshaped,  // A table that this copy makes in another way. It may need its types.
};

// Each record has a definition. It keeps those that are taken, and marks as `needed` what is taken only for the sake of
// another, and as `optional` what rests on a table that is kThere or kReshaped. What would be taken and cannot be stays
// too, with `omitted` saying why.
void choose_definitions(std::vector<Ddl>& records, const std::function<Standing(const Ddl&)>& standing_of);

}  // namespace redogate::postgres
