#pragma once

#include "common/daemon/home.h"

namespace redogate::admin {

// The words that may follow `before` and begin with `start`, in the case that the operator is typing in.
std::vector<std::string> completions(const Home& home, std::string_view before, std::string_view start);

}  // namespace redogate::admin
