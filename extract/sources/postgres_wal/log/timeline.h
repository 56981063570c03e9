// The timelines that lead to the source's current one. Each promotion of a standby begins a new one.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/change/position.h"

namespace redogate::extract {

class TimelineHistory {
 public:
  // A timeline whose past is of no interest.
  explicit TimelineHistory(std::uint32_t only = 1) : timelines_{{only, {}}} {}
  // From the content of `current`'s history file, which `source` names in an Error.
  static TimelineHistory parse(std::uint32_t current, std::string_view content, std::string_view source);
  static std::string file_name(std::uint32_t timeline);

  std::uint32_t current() const { return timelines_.back().id; }
  std::uint32_t timeline_at(Lsn at) const;
  // Where this history leaves `timeline`: beyond all for the current one, nothing if it never was on it.
  std::optional<Lsn> end_of(std::uint32_t timeline) const;

 private:
  struct Timeline {
    std::uint32_t id;
    Lsn begin;
  };

  std::vector<Timeline> timelines_;
};

}  // namespace redogate::extract
