#include "common/daemon/group_lock.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <cerrno>

#include "common/base/error.h"

namespace redogate {
namespace {

flock whole_file() { return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 0, .l_len = 0, .l_pid = 0}; }

}  // namespace

GroupLock::GroupLock(const Home& home, const Group& group) {
  const Path path = home.lock_file(group.name);
  home.files().create_directories(path.parent_path());
  file_ = UniqueFd{::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0640)};
  if (!file_.valid()) throw_system_error(errno, "open", path.string());
  flock lock = whole_file();
  if (::fcntl(file_.get(), F_SETLK, &lock) == 0) return;
  if (errno != EAGAIN && errno != EACCES) throw_system_error(errno, "lock", path.string());
  throw Error{
      Code::kGroupRunning,
      fmt::format("{} is already running, as process {}", to_string(group), holder(home, group.name).value_or(0)),
      fmt::format("Stop it first: STOP {} in rgsci.", group.name)};
}

std::optional<pid_t> GroupLock::holder(const Home& home, const std::string& group) {
  const Path path = home.lock_file(group);
  const UniqueFd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!file.valid() && errno == ENOENT) return std::nullopt;
  flock lock = whole_file();
  if (!file.valid() || ::fcntl(file.get(), F_GETLK, &lock) != 0) throw_system_error(errno, "examine", path.string());
  if (lock.l_type == F_UNLCK) return std::nullopt;
  return lock.l_pid;
}

}  // namespace redogate
