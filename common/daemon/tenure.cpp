#include "common/daemon/tenure.h"

#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <mutex>

#include "common/daemon/command_line.h"
#include "common/daemon/fenced_file_system.h"
#include "common/daemon/log.h"
#include "common/daemon/mounts.h"

namespace redogate {
namespace {

using namespace std::chrono_literals;

constexpr Duration kWatchIntervalIfShared = 100ms;
constexpr Duration kWatchIntervalIfAlone = 500ms;

std::atomic<const Tenure*> current_tenure = nullptr;

}  // namespace

Tenure::Tenure(const Home& home, const Group& group, GroupLock lock, std::function<void()> start_over)
    : group_{group},
      lock_{std::move(lock)},
      start_over_{std::move(start_over)},
      folder_{run_folder(home, group.name, lock_.run())},
      is_shared_{began_as_spare() || !mount_of(folder_).is_local()},
      files_{fenced_file_system([this] { confirm(); }, is_shared_ && !obstacle_to_spares(mount_of(folder_))
                                                           ? std::optional{folder_}
                                                           : std::nullopt)},
      home_{home.through(*files_)},
      mailbox_{std::in_place, home, group, folder_} {
  try {
    home.files().create_directories(folder_);
  } catch (const Error& error) {
    if (is_shared_ || error.code() != Code::kDiskFull) throw;
  }
  confirm();  // The next holder may have looked for the folder before it was there.
  watcher_ = std::thread{[this] { watch(); }};
  current_tenure = this;
}

Tenure::~Tenure() {
  current_tenure = nullptr;
  ending_.raise();
  watcher_.join();
  mailbox_.reset();
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

const Tenure* Tenure::current() { return current_tenure; }

void Tenure::confirm() const {
  if (lock_.is_held()) return;
  static std::mutex only_one;
  only_one.lock();  // Other threads stay here until the end.
  log_error({Code::kLockLost,
             fmt::format("{}, process {}, has lost its lock {}, and writes nothing more", to_string(group_), ::getpid(),
                         home_.lock_file(group_.name).string()),
             "Another process may have taken over; see INFO ALL. Find out why this machine was paused or cut off from "
             "the home, or who has removed that file."});
  if (start_over_) start_over_();
  ::_exit(kExitFailure);
}

void Tenure::watch() {
  std::string last_failure;
  while (!ending_.wait_for(is_shared_ ? kWatchIntervalIfShared : kWatchIntervalIfAlone)) {
    confirm();
    try {
      mailbox_->collect();
    } catch (const std::exception& failure) {
      confirm();
      if (std::exchange(last_failure, failure.what()) != failure.what())
        log_warning(Code::kFileAccess, fmt::format("cannot take requests from other machines: {}", failure.what()));
    }
  }
}

}  // namespace redogate
