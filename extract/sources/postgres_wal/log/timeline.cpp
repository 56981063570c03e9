#include "extract/sources/postgres_wal/log/timeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <sstream>

#include "common/base/error.h"

namespace redogate::extract {

// As readTimeLineHistory() reads it: a line has a timeline, the LSN at which the next one left it, and a reason. Those
// LSNs need not rise. A restore may stop before its timeline began, and the newest that claims a place then has it.
TimelineHistory TimelineHistory::parse(std::uint32_t current, std::string_view content, std::string_view source) {
  const auto damage = [&](std::string_view cause) {
    return Error{Code::kWalDamaged, fmt::format("timeline history {} is damaged: {}", source, cause),
                 "Replace it with the server's copy."};
  };
  TimelineHistory history{current};
  std::istringstream lines{std::string{content}};
  for (std::string line; std::getline(lines, line);) {
    const char* const text = line.c_str() + std::min(line.find_first_not_of(" \t\r\v\f"), line.size());
    if (*text == '\0' || *text == '#') continue;
    std::uint32_t id = 0;
    std::uint32_t high = 0;
    std::uint32_t low = 0;
    std::vector<Timeline>& all = history.timelines_;
    if (std::sscanf(text, "%" SCNu32 " %" SCNx32 "/%" SCNx32, &id, &high, &low) != 3 || id >= current ||
        (all.size() > 1 && id <= all[all.size() - 2].id))
      throw damage(fmt::format("it has the line {}", line));
    all.back().id = id;
    all.push_back({current, Lsn{std::uint64_t{high} << 32 | low}});
  }
  for (std::size_t later = history.timelines_.size() - 1; later > 0; --later) {
    Lsn& begin = history.timelines_[later - 1].begin;
    begin = std::min(begin, history.timelines_[later].begin);
  }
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
