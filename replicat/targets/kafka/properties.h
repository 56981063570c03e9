// Java's properties files, as Kafka's and GoldenGate's users have them.
#pragma once

#include "common/base/error.h"
#include "common/base/file_system.h"

namespace redogate::replicat::kafka {

struct Property {
  std::string name;
  std::string value;
  std::string place{};  // FILE:LINE:COLUMN

  Error error(std::string_view message, std::string_view next_step = "") const;
  // Which of the words it is, in any case. Throws if it is none.
  std::size_t choice(std::initializer_list<std::string_view> words) const;
  bool flag() const { return choice({"false", "true"}) == 1; }
};

std::vector<Property> read_properties(FileSystem& files, const Path& file);

}  // namespace redogate::replicat::kafka
