// Tests know a message by its code and by the object that it names, so that its wording is free to change.
#pragma once

#include <gmock/gmock.h>

#include <sstream>
#include <string>
#include <vector>

#include "common/base/codes.h"

namespace redogate::test {

// Some line of the text has both.
inline testing::Matcher<const std::string&> has_message(Code code, const std::string& object) {
  const auto lines_of = [](const std::string& text) {
    std::vector<std::string> lines;
    std::istringstream in{text};
    for (std::string line; std::getline(in, line);) lines.push_back(line);
    return lines;
  };
  const std::string number = "RG-" + std::to_string(static_cast<int>(code));
  return testing::ResultOf(lines_of,
                           testing::Contains(testing::AllOf(testing::HasSubstr(number), testing::HasSubstr(object))));
}

}  // namespace redogate::test
