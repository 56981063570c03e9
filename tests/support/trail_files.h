#pragma once

#include "common/daemon/trail_readers.h"
#include "tests/support/test_home.h"

namespace redogate::test {

// The names in dirdat, but for the records of readers.
inline std::vector<std::string> trail_files_of(const TestHome& home) {
  std::vector<std::string> names = home.files_in("dirdat");
  std::erase_if(names, [](const std::string& name) { return trail_of_reader_record(name).has_value(); });
  return names;
}

}  // namespace redogate::test
