// Work that goes on beside a loop.
#pragma once

#include <future>

namespace redogate {

bool has_threads();          // Only the simulation has none, so that a seed fixes the order of events.
std::size_t usable_cores();  // For this process. It is 1 without threads.

// Set by a thread that writes in the work loop's place. If it has to wait there, it answers requests as the loop would.
inline thread_local bool acts_for_work_loop = false;

template <typename Work>
auto run_in_background(Work work) {
  auto result = std::async(has_threads() ? std::launch::async : std::launch::deferred, std::move(work));
  if (!has_threads()) result.wait();
  return result;
}

}  // namespace redogate
