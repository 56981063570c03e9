#pragma once

#include <string>
#include <vector>

namespace redogate::extract {

// Each says what is wrong and how to mend it.
struct Findings {
  std::vector<std::string> errors;
  std::vector<std::string> warnings;
};

}  // namespace redogate::extract
