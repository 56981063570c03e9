// The order in which objects can be created.
#pragma once

#include "common/change/definition.h"

namespace redogate::postgres {

// Each then follows those of its needs that are among them, and is in no earlier phase than they. To open a circle, an
// object is put in twice: first as its stand-in, with `is_stand_in` set.
void sort_by_needs(std::vector<Definition>& definitions);

}  // namespace redogate::postgres
