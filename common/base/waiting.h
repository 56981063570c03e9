// What a work loop blocks on: a request to stop, a change in a folder, a socket.
#pragma once

#include <atomic>
#include <initializer_list>

#include "common/base/clock.h"
#include "common/base/file_system.h"
#include "common/base/unique_fd.h"

namespace redogate {

// Blocks until one of `fds` is readable, for `timeout` at most. False on a timeout. Negative ones are passed over.
bool wait_until_readable(std::initializer_list<int> fds, Duration timeout);

// A flag that one thread raises and another tests or waits for.
class Signal {
 public:
  Signal();

  void raise();
  void lower();
  bool raised() const { return raised_.load(std::memory_order_acquire); }
  int fd() const { return fd_.get(); }  // Readable while raised.
  // Sleeps for `duration`, or until raised. Returns raised().
  bool wait_for(Duration duration) const;

 private:
  UniqueFd fd_;
  std::atomic<bool> raised_ = false;
};

// Thrown out of a wait that a request to stop has cut short. It ends a daemon cleanly.
struct StopRequested {};

// Tells when a file in a folder is written or created. Where inotify cannot (a network file system, a folder that
// does not exist yet) it stays silent, so every wait on it needs a timeout.
class DirectoryWatch {
 public:
  explicit DirectoryWatch(const Path& directory);

  int fd() const { return fd_.get(); }  // Readable once something has changed.
  // Forgets the changes so far, and returns whether there were any. Call it before looking at the files.
  bool clear();

 private:
  UniqueFd fd_;
};

}  // namespace redogate
