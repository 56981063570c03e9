#include "extract/sources/findings.h"

#include <fmt/core.h>

#include "common/base/error.h"
#include "common/base/text.h"

namespace redogate::extract {

void act_on(const Findings& findings, const std::string& server, const std::function<void(const std::string&)>& warn) {
  for (const std::string& warning : findings.warnings) warn(warning);
  if (findings.errors.empty()) return;
  throw Error{Code::kSourceUnfit, fmt::format("{} cannot be captured: {}", server, join(findings.errors, " Also, ")),
              ""};
}

}  // namespace redogate::extract
