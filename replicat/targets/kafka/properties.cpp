#include "replicat/targets/kafka/properties.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/params/settings_file.h"

namespace redogate::replicat::kafka {
namespace {

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return trim(line);
}

bool is_continued(std::string_view line) { return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1; }

std::string unescaped(std::string_view text, const Property& of) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_escaped = text[at] == '\\' && at + 1 < text.size();
    const char c = text[is_escaped ? ++at : at];
    if (is_escaped && c == 'u') throw of.error("\\u is not understood", "Write the character itself, in UTF-8.");
    plain += !is_escaped ? c : c == 'n' ? '\n' : c == 'r' ? '\r' : c == 't' ? '\t' : c;
  }
  return plain;
}

}  // namespace

Error Property::error(std::string_view message, std::string_view next_step) const {
  return {Code::kParameter, printable(fmt::format("{}: {}: {}", place, name, message)), next_step};
}

std::size_t Property::choice(std::initializer_list<std::string_view> words) const {
  const auto* found = std::ranges::find_if(words, [&](auto word) { return equal_ignoring_case(word, value); });
  if (found != words.end()) return static_cast<std::size_t>(found - words.begin());
  throw error(fmt::format("it takes {}, and not {}", join(std::vector<std::string>{words.begin(), words.end()}, " or "),
                          value));
}

std::vector<Property> read_properties(FileSystem& files, const Path& file) {
  const auto content = params::read_settings_file(files, file, kMiB);
  if (!content) throw_system_error(ENOENT, "open", file.string());
  std::string_view text = *content;
  std::vector<Property> all;
  for (std::size_t number = 1; !text.empty(); ++number) {
    std::string line{take_line(text)};
    if (line.empty() || line.front() == '#' || line.front() == '!') continue;
    const std::string place = fmt::format("{}:{}:1", file.string(), number);
    for (; is_continued(line); ++number) {
      line.pop_back();
      line += take_line(text);
    }
    if (!is_utf8(line))
      throw Error{Code::kParameter, place + ": this line is not text in UTF-8", "Save the file as UTF-8."};
    Property& property = all.emplace_back(Property{line.substr(0, line.find_first_of("=: \t")), "", place});
    std::string_view value = trim(std::string_view{line}.substr(property.name.size()));
    if (value.starts_with('=') || value.starts_with(':')) value = trim(value.substr(1));
    property.value = unescaped(value, property);
  }
  return all;
}

}  // namespace redogate::replicat::kafka
