// One process for each group. The kernel drops the lock when its holder dies, so it cannot go stale. A shared file
// system drops it when the holder's machine has been silent for too long.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

#include "common/base/unique_fd.h"
#include "common/daemon/home.h"

namespace redogate {

// What the last process to take a lock has written into its file.
struct LockRecord {
  std::uint64_t run = 0;  // This holder's alone.
  pid_t process = 0;
  std::string machine{};  // Equal for two processes only if an id means the same process to both.
  std::string host{};

  static std::optional<LockRecord> decode(Bytes content);  // Nothing unless it is whole.
};

struct LockHolder {
  pid_t process = 0;  // As its own machine counts.
  std::string host{};
  std::uint64_t run = 0;  // 0 if it has left no record, as before version 0.2.0.
  bool is_here = false;   // Else it is on another machine or in another container, and must never be signalled.

  friend bool operator==(const LockHolder&, const LockHolder&) = default;
};

std::string to_string(const LockHolder& holder);  // process 4711 on db2

class GroupLock {
 public:
  GroupLock(const Home& home, const Group& group);  // Throws if another process holds it.
  GroupLock(GroupLock&&) noexcept = default;
  ~GroupLock();

  static std::optional<GroupLock> try_to_take(const Home& home, const Group& group);

  // Another process that holds the lock.
  static std::optional<LockHolder> find_holder(const Home& home, const std::string& group);
  // Its id; 0 if it is not here.
  static std::optional<pid_t> holder(const Home& home, const std::string& group);
  static bool was_last_taken_on_another_host(const Home& home, const std::string& group);

  // Asks the file system. Once lost, a lock never comes back.
  bool is_held() const;
  std::uint64_t run() const { return record_.run; }

 private:
  void write_record();

  Path path_;
  UniqueFd file_;
  std::uint64_t inode_ = 0;
  LockRecord record_;
  std::string written_;
};

// A daemon's own folder, for its mail and its fence. Whoever takes the lock removes those of earlier runs.
Path run_folder(const Home& home, const std::string& group, std::uint64_t run);

}  // namespace redogate
