#include "extract/sources/postgres_wal/log/timeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "common/base/error.h"
#include "common/base/text.h"

namespace redogate::extract {

// As readTimeLineHistory() reads it: a line has a timeline, the LSN at which the next one left it, and a reason.
TimelineHistory TimelineHistory::parse(std::uint32_t current, std::string_view content, std::string_view source) {
  const auto damage = [&](std::string_view cause) {
    return Error{Code::kWalDamaged, fmt::format("timeline history {} is damaged: {}", source, cause),
                 "Replace it with the server's copy."};
  };
  TimelineHistory history{current};
  std::istringstream lines{std::string{content}};
  for (std::string line; std::getline(lines, line);) {
    if (trim(line).empty() || trim(line).starts_with('#')) continue;
    std::uint32_t id = 0;
    std::string lsn;
    std::istringstream{line} >> id >> lsn;
    const auto end = parse_lsn(lsn);
    Timeline& last = history.timelines_.back();
    if (!end || id == 0 || id >= current || *end < last.begin) throw damage(fmt::format("it has the line {}", line));
    last.id = id;
    history.timelines_.push_back({current, *end});
  }
  if (history.timelines_.size() == 1) throw damage("it names no earlier timeline");
  return history;
}

// TLHistoryFileName
std::string TimelineHistory::file_name(std::uint32_t timeline) { return fmt::format("{:08X}.history", timeline); }

std::uint32_t TimelineHistory::timeline_at(Lsn at) const {
  return std::prev(std::ranges::upper_bound(timelines_, at, {}, &Timeline::begin))->id;
}

std::optional<Lsn> TimelineHistory::end_of(std::uint32_t timeline) const {
  const auto found = std::ranges::find(timelines_, timeline, &Timeline::id);
  if (found == timelines_.end()) return std::nullopt;
  return std::next(found) == timelines_.end() ? Lsn{UINT64_MAX} : std::next(found)->begin;
}

}  // namespace redogate::extract
