// libFuzzer's entry points. FUZZ_TARGET names the target.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "common/daemon/log.h"
#include "tests/fuzz/targets.h"

namespace {

const redogate::fuzz::Target& chosen_target() {
  using namespace redogate::fuzz;
  const char* name = std::getenv("FUZZ_TARGET");
  const auto* found = std::ranges::find(kTargets, name == nullptr ? "" : name, &Target::name);
  if (found == kTargets.end()) {
    std::fputs("FUZZ_TARGET must name one of the folders in tests/fuzz/seeds.\n", stderr);
    std::_Exit(2);
  }
  redogate::silence_standard_error();
  return *found;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const redogate::fuzz::Target& target = chosen_target();
  static const bool shows_refusals = std::getenv("FUZZ_VERBOSE") != nullptr;
  try {
    target.read({data, size});
  } catch (const redogate::Error& refusal) {
    if (shows_refusals) std::fprintf(stderr, "Refused: %s\n", refusal.what());
  }
  return 0;
}
