// What keeps a thread in the middle of one step, so that another thread can tell the operator.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/base/clock.h"

namespace redogate {

// It counts from its first say() to its end, and costs nothing before. The text must quote no row.
class HoldUp {
 public:
  enum class Kind : std::uint8_t {
    kAtWork,      // The step is long, and is getting on.
    kUnanswered,  // A server says nothing, and the reason is not known.
    kBlocked,     // Someone else is in the way.
  };
  struct Report {
    Kind kind;
    std::string text;
    Instant since;
  };

  HoldUp() = default;
  HoldUp(const HoldUp&) = delete;
  ~HoldUp() {
    if (number_ != 0) end();
  }

  void say(Kind kind, std::string text);
  void end();

  static std::optional<Report> worst();  // Of this process: the oldest of the gravest kind.
  static std::uint64_t signs_of_work();  // How often kAtWork has been said.
  static void ignore_this_thread();      // For one that the group does not wait for.

 private:
  std::uint64_t number_ = 0;
};

}  // namespace redogate
