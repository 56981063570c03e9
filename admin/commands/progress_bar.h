// Shows how far a copy is: on one line that is redrawn at a terminal, and else in a line now and then.
#pragma once

#include "common/base/clock.h"

namespace redogate::admin {

class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ~ProgressBar();

  void show(double share_done, std::uint64_t rows, Duration taken);

 private:
  Duration shown_at_{};
  bool is_drawn_ = false;
};

}  // namespace redogate::admin
