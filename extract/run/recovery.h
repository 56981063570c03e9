// Chooses where a starting extract reads from, and says so in the report.
#pragma once

#include "extract/output/trail_set.h"

namespace redogate::extract {

struct Recovery {
  std::optional<CaptureStart> start;
  LogPoint read_from;
  std::optional<BrSummary> br;  // The BR checkpoint that it starts from, if it does.
  std::string br_problem;       // Why there is none that could be used, where that matters.
  bool br_is_unusable = false;
  std::optional<std::string> br_remedy{};  // What would make it readable, if it may be whole.
};

Recovery recover(const Checkpoint& checkpoint, const Settings& settings, BoundedRecovery& saved, TrailSet& trails);

}  // namespace redogate::extract
