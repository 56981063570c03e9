// Chooses where a starting extract reads from, and says so in the report.
#pragma once

#include "extract/sources/postgres_wal/recovery/wal_state.h"

namespace redogate::extract {

struct Recovery {
  std::optional<CaptureStart> capture;
  Source::Start chosen;
  std::string br_problem;                  // Why no BR checkpoint could be used, where that matters.
  std::optional<std::string> br_remedy{};  // What would make it readable, if it may be whole.
};

Recovery recover(const WalState& state, const SourceContext& context);

}  // namespace redogate::extract
