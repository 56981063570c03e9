// dirchk/GROUP.timeline: what the source or the operator has said about the timelines in an extract's archives.
#pragma once

#include <set>

#include "common/daemon/home.h"

namespace redogate::extract {

struct TimelineChoice {
  std::uint32_t chosen = 0;             // 0 for none.
  std::set<std::uint32_t> dismissed{};  // Newer ones that were there at the time, and were not the source's.

  // `timeline` is the source's, and so no newer one of `present` is.
  void choose(std::uint32_t timeline, const std::set<std::uint32_t>& present);

  friend bool operator==(const TimelineChoice&, const TimelineChoice&) = default;
};

TimelineChoice read_timeline_choice(const Home& home, const std::string& group);
void write_timeline_choice(const Home& home, const std::string& group, const TimelineChoice& choice);
void remove_timeline_choice(const Home& home, const std::string& group);

}  // namespace redogate::extract
