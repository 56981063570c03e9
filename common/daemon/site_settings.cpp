#include "common/daemon/site_settings.h"

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <set>

#include "common/base/text.h"
#include "common/params/statement.h"

namespace redogate {
namespace {

constexpr std::size_t kLargestFileBytes = 64 * kKiB;

// yaml-cpp takes any key, and the first of two equal ones, without a word.
void check_keys(const YAML::Node& node, std::string_view section, std::initializer_list<std::string_view> known) {
  if (node.IsNull()) return;
  if (!node.IsMap()) throw YAML::Exception{node.Mark(), fmt::format("{} must hold keys with values", section)};
  std::set<std::string> seen;
  for (const auto& entry : node) {
    const std::string& key = entry.first.Scalar();
    if (std::ranges::find(known, key) == known.end()) {
      const auto nearest = nearest_word(key, known);
      throw YAML::Exception{entry.first.Mark(),
                            fmt::format("unknown key {} in {}{}", key, section,
                                        nearest ? fmt::format("; did you mean {}?", *nearest) : "")};
    }
    if (!seen.insert(key).second) throw YAML::Exception{entry.first.Mark(), fmt::format("{} is given twice", key)};
  }
}

LogLevel log_level(const YAML::Node& node) {
  const std::string name = to_lower(node.Scalar());
  if (name == "info") return LogLevel::kInfo;
  if (name == "warning") return LogLevel::kWarning;
  if (name == "error") return LogLevel::kError;
  throw YAML::Exception{node.Mark(), "level must be info, warning or error"};
}

}  // namespace

SiteSettings parse_site_settings(const std::string& file, const std::string& content) {
  try {
    SiteSettings settings;
    const std::vector<YAML::Node> documents = YAML::LoadAll(content);
    if (documents.empty()) return settings;
    if (documents.size() > 1) throw YAML::Exception{documents[1].Mark(), "the file must be one YAML document"};
    check_keys(documents[0], "the file", {"log"});
    if (const YAML::Node log = documents[0]["log"]) {
      check_keys(log, "log", {"level"});
      if (log["level"]) settings.log_level = log_level(log["level"]);
    }
    return settings;
  } catch (const YAML::Exception& mistake) {
    const params::Place place{static_cast<std::uint32_t>(std::max(mistake.mark.line, 0) + 1),
                              static_cast<std::uint32_t>(std::max(mistake.mark.column, 0) + 1)};
    throw Error{Code::kSiteSettings, params::at_place(file, place, mistake.msg), ""};
  }
}

SiteSettings read_site_settings(const Home& home) {
  const Path file = home.site_settings_file();
  return parse_site_settings(file, home.files().read_whole(file, kLargestFileBytes).value_or(""));
}

}  // namespace redogate
