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

// Ends a finding that the WAL is out of reach.
inline constexpr const char* kIfHosted =
    " If the server is hosted, and offers neither its files nor physical replication, use TRANLOGOPTIONS LOGICAL.";

// Gives the warnings, and then throws if there are errors.
void act_on(const Findings& findings, const std::string& server, const std::function<void(const std::string&)>& warn);

}  // namespace redogate::extract
