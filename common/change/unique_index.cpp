#include "common/change/unique_index.h"

#include <algorithm>

#include "common/base/crc32c.h"

namespace redogate {

std::uint32_t digest_of(UniqueIndex index) {
  std::ranges::sort(index.columns);
  index.columns.erase(std::ranges::unique(index.columns).begin(), index.columns.end());
  std::string text = (index.nulls_not_distinct ? '1' : '0') + index.name;
  for (const std::string& column : index.columns) text.append(1, '\0').append(column);
  return crc32c(text);
}

}  // namespace redogate
