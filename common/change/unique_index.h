// A replicat may skip a row's passing states under a unique index that the source has too, since the source has checked
// them. Digests tell it which those are.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace redogate {

struct UniqueIndex {
  std::vector<std::string> columns;  // All that it reads, in any order.
  bool nulls_not_distinct = false;
  std::string name{};  // Only of one with an expression or a predicate, which servers spell in different ways.
};

std::uint32_t digest_of(UniqueIndex index);

}  // namespace redogate
