#include "common/base/hold_up.h"

#include <map>
#include <mutex>
#include <utility>

namespace redogate {
namespace {

struct HoldUps {
  std::mutex mutex;
  std::map<std::uint64_t, HoldUp::Report> by_number;
  std::uint64_t last_number = 0;
  std::uint64_t signs_of_work = 0;
};

HoldUps& hold_ups() {
  static HoldUps all;
  return all;
}

thread_local bool ignores_hold_ups = false;

}  // namespace

void HoldUp::say(Kind kind, std::string text) {
  if (ignores_hold_ups) return;
  HoldUps& all = hold_ups();
  const std::lock_guard lock{all.mutex};
  if (number_ == 0) number_ = ++all.last_number;
  Report& report = all.by_number.try_emplace(number_, Report{kind, "", steady_clock()}).first->second;
  report.kind = kind;
  report.text = std::move(text);
  if (kind == Kind::kAtWork) ++all.signs_of_work;
}

void HoldUp::end() {
  if (number_ == 0) return;
  const std::lock_guard lock{hold_ups().mutex};
  hold_ups().by_number.erase(std::exchange(number_, 0));
}

std::optional<HoldUp::Report> HoldUp::worst() {
  const std::lock_guard lock{hold_ups().mutex};
  std::optional<Report> found;
  for (const auto& [number, report] : hold_ups().by_number) {
    if (!found || report.kind > found->kind) found = report;
  }
  return found;
}

std::uint64_t HoldUp::signs_of_work() {
  const std::lock_guard lock{hold_ups().mutex};
  return hold_ups().signs_of_work;
}

void HoldUp::ignore_this_thread() { ignores_hold_ups = true; }

}  // namespace redogate
