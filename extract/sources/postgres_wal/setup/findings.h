#pragma once

#include <functional>
#include <string>
#include <vector>

namespace redogate::extract {

// Each says what is wrong and how to mend it.
struct Findings {
  std::vector<std::string> errors;
  std::vector<std::string> warnings;
};

// Gives the warnings, and then throws if there are errors.
void act_on(const Findings& findings, const std::string& server, const std::function<void(const std::string&)>& warn);

}  // namespace redogate::extract
