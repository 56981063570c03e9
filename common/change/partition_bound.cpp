#include "common/change/partition_bound.h"

#include <string>

#include "common/base/crc32c.h"
#include "common/base/text.h"

namespace redogate {

std::uint32_t digest_of_bound(std::string_view sql) {
  std::string plain;
  while (!sql.empty()) {
    const bool is_quoted = sql.front() == '\'';
    const std::size_t end = std::min(is_quoted ? sql.find('\'', 1) : sql.find_first_of(" (),'"), sql.size());
    if (is_quoted) {
      plain += sql.substr(1, end - 1);
    } else if (end > 0) {
      const std::string word = to_lower(sql.substr(0, end));
      plain += word == "true" ? "t" : word == "false" ? "f" : word;
    } else if (sql.front() != ' ') {
      plain += sql.front();
    }
    sql.remove_prefix(std::min(is_quoted || end == 0 ? end + 1 : end, sql.size()));
  }
  return crc32c(plain);
}

std::optional<std::uint32_t> digest_of_partition_key(char strategy, const std::vector<PartitionKeyPart>& parts,
                                                     std::string_view encoding) {
  std::string text{strategy};
  for (const PartitionKeyPart& part : parts) {
    const bool is_ordered_by_labels = strategy == 'r' && !part.labels.empty();
    if (part.is_users_type && strategy != 'l' && !is_ordered_by_labels) return std::nullopt;
    text += '\0' + to_lower(part.column) + '\0';
    if (strategy == 'r') text += part.collation + part.labels;
    if (strategy == 'h') text += part.collation.empty() ? part.type : std::string{encoding};
  }
  return crc32c(text);
}

}  // namespace redogate
