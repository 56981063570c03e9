#include "extract/sources/postgres_wal/log/archived_name.h"

#include <algorithm>
#include <charconv>

namespace redogate::extract {
namespace {

constexpr std::size_t kTimelineDigits = 8;
constexpr std::size_t kChecksumDigits = 40;
constexpr std::string_view kHistorySuffix = ".history";
constexpr std::array<std::string_view, 8> kToolsOwnFiles{
    "archive.info", "archive.info.copy", "archive_status", "identity.json",
    "lost+found",   "summaries",         "xlog.db",        "backup"};

std::size_t count_leading(std::string_view text, std::string_view allowed) {
  return std::min(text.find_first_not_of(allowed), text.size());
}

bool is_known_suffix(std::string_view suffix) { return std::ranges::count(kLogFileSuffixes, suffix) != 0; }

bool is_housekeeping(std::string_view name) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  return name.starts_with('.') || has("tmp") || has(".temp") || has(".part") || has(".backup") ||
         std::ranges::count(kToolsOwnFiles, name) != 0;
}

}  // namespace

ArchivedName::ArchivedName(std::string_view name) {
  const std::size_t digits = count_leading(name, "0123456789ABCDEF");
  std::string_view rest = name.substr(digits);
  const bool is_history = digits == kTimelineDigits && rest.starts_with(kHistorySuffix);
  if (is_history) rest.remove_prefix(kHistorySuffix.size());
  servers_name = name.substr(0, name.size() - rest.size());
  if (digits >= kTimelineDigits) std::from_chars(name.data(), name.data() + kTimelineDigits, timeline, 16);
  has_checksum = rest.starts_with('-') && count_leading(rest.substr(1), "0123456789abcdef") == kChecksumDigits;
  if (has_checksum) rest.remove_prefix(1 + kChecksumDigits);

  const bool is_segment = digits == kSegmentNameLength;
  if ((is_segment || is_history) && is_known_suffix(rest)) {
    kind = is_segment ? Kind::kSegment : Kind::kHistory;
  } else if (is_segment && !has_checksum && rest.ends_with(kPartialSuffix) &&
             is_known_suffix(rest.substr(0, rest.size() - kPartialSuffix.size()))) {
    kind = Kind::kPartial;
  } else if (digits == kSegmentFolderLength && digits == name.size()) {
    kind = Kind::kSegmentFolder;
  } else if (is_housekeeping(name)) {
    kind = Kind::kHousekeeping;
  } else if (is_segment) {
    kind = Kind::kStrangeSegment;
  }
}

}  // namespace redogate::extract
