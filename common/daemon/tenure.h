// A daemon's time as the holder of a lock. A thread watches the lock and collects the mail.
#pragma once

#include <functional>
#include <thread>

#include "common/daemon/group_lock.h"
#include "common/daemon/mailbox.h"

namespace redogate {

class Tenure {
 public:
  // Once the lock is lost, nothing may be written or undone, so the process ends on the spot. But first it calls
  // `start_over`, which only a process that was started as a spare has, and which may replace it.
  Tenure(const Home& home, const Group& group, GroupLock lock, std::function<void()> start_over);
  Tenure(const Tenure&) = delete;
  ~Tenure();

  static const Tenure* current();  // Null in rgsci.

  const Home& home() const { return home_; }  // With its files fenced.
  const GroupLock& lock() const { return lock_; }
  bool began_as_spare() const { return start_over_ != nullptr; }
  void confirm() const;  // Returns only if the lock is still held. For any thread.

 private:
  void watch();

  Group group_;
  GroupLock lock_;
  std::function<void()> start_over_;
  Path folder_;
  bool is_shared_;
  std::unique_ptr<FileSystem> files_;
  Home home_;
  std::optional<Mailbox> mailbox_;
  Signal ending_;
  std::thread watcher_;
};

}  // namespace redogate
