// GoldenGate's templates for topics and keys, such as ${schemaName}.${tableName}.
#pragma once

#include <functional>

#include "replicat/targets/kafka/properties.h"

namespace redogate::replicat::kafka {

class NameTemplate {
 public:
  // Those of a row come last.
  enum class Word : std::uint8_t {
    kNone,
    kGroup,
    kDatabase,
    kSchema,
    kTable,
    kFullName,
    kKey,
    kOperation,
    kPosition,
    kCommitTime,
    kNow
  };
  using Lookup = std::function<std::string(Word)>;

  explicit NameTemplate(const Property& given);  // Throws if it has a word that is unknown.

  bool is_null() const { return parts_.empty(); }
  bool has(Word word) const;
  bool has_word_from(Word first) const;
  std::string fill_in(const Lookup& lookup) const;

 private:
  std::vector<std::pair<std::string, Word>> parts_;  // Plain text, and the word after it.
};

}  // namespace redogate::replicat::kafka
