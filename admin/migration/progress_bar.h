// Shows how far a copy is: on one line that is redrawn at a terminal, and else in a line now and then.
#pragma once

#include "common/base/clock.h"

namespace redogate::admin {

class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ~ProgressBar();

  void show(double share_done, std::uint64_t rows);

 private:
  Instant began_ = steady_clock();
  Instant shown_ = began_;
  bool is_drawn_ = false;
};

std::string progress_text(double share_done, std::uint64_t rows, Duration taken);

}  // namespace redogate::admin
