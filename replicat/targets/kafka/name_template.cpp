#include "replicat/targets/kafka/name_template.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "common/base/text.h"

namespace redogate::replicat::kafka {
namespace {

// In the order of NameTemplate::Word.
constexpr auto kWords = std::to_array<std::string_view>({"null", "groupName", "catalogName", "schemaName", "tableName",
                                                         "fullyQualifiedTableName", "primaryKeys", "opType", "position",
                                                         "opTimestamp", "currentTimestamp"});

}  // namespace

NameTemplate::NameTemplate(const Property& given) {
  for (std::string_view text = given.value; !text.empty();) {
    const std::string_view plain = text.substr(0, text.find("${"));
    text.remove_prefix(plain.size());
    Word word = Word::kNone;
    if (!text.empty()) {
      const std::size_t end = text.find('}');
      if (end == std::string_view::npos) throw given.error("a ${ is not closed");
      const std::string_view name = text.substr(2, end - 2);
      const auto* found = std::ranges::find_if(kWords, [&](auto known) { return equal_ignoring_case(known, name); });
      if (found == kWords.end())
        throw given.error(
            fmt::format("${{{}}} is unknown", name),
            fmt::format("It takes {}.", join(std::vector<std::string>{kWords.begin(), kWords.end()}, ", ")));
      word = static_cast<Word>(found - kWords.begin());
      text.remove_prefix(end + 1);
    }
    if (!plain.empty() || word != Word::kNone) parts_.emplace_back(plain, word);
  }
}

bool NameTemplate::has(Word word) const {
  return std::ranges::any_of(parts_, [&](const auto& part) { return part.second == word; });
}

bool NameTemplate::has_word_from(Word first) const {
  return std::ranges::any_of(parts_, [&](const auto& part) { return part.second >= first; });
}

std::string NameTemplate::fill_in(const Lookup& lookup) const {
  std::string text;
  for (const auto& [plain, word] : parts_) text += word == Word::kNone ? plain : plain + lookup(word);
  return text;
}

}  // namespace redogate::replicat::kafka
