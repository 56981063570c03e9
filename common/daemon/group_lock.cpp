#include "common/daemon/group_lock.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <mutex>
#include <set>

#include "common/base/error.h"
#include "common/base/random_id.h"
#include "common/base/sealed.h"
#include "common/base/text.h"
#include "common/daemon/mounts.h"

namespace redogate {
namespace {

constexpr SealedFormat kLockFormat{.magic = "RGHOLDER", .version = 1, .name = "lock file"};
constexpr std::string_view kRunInfix = ".run.";

flock whole_file() { return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 0, .l_len = 0, .l_pid = 0}; }

// A process loses a lock by closing any descriptor of its file, so it must not open those that it holds.
struct OwnLocks {
  std::mutex mutex;
  std::multiset<Path> files;
};

OwnLocks& own_locks() {
  static OwnLocks instance;
  return instance;
}

bool is_own_lock(const Path& file) {
  const std::lock_guard lock{own_locks().mutex};
  return own_locks().files.contains(file);
}

const std::string& this_machine() {
  static const std::string machine = [] {
    std::string boot;
    std::ifstream{"/proc/sys/kernel/random/boot_id"} >> boot;
    std::error_code ignored;
    return boot + ' ' + std::filesystem::read_symlink("/proc/self/ns/pid", ignored).string();
  }();
  return machine;
}

std::string this_host() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::optional<std::string> read_lock_file(int fd) {
  std::array<char, 1024> content;
  for (;;) {
    const ssize_t size = ::pread(fd, content.data(), content.size(), 0);
    if (size >= 0) return std::string{content.data(), static_cast<std::size_t>(size)};
    if (errno != EINTR) return std::nullopt;
  }
}

// An earlier holder may be alive, and not know yet. Without its folder it can rename and remove nothing.
void remove_run_folders(const Home& home, const std::string& group) {
  constexpr int kMostAttempts = 100;
  const Path parent = home.lock_file(group).parent_path();
  for (const std::string& name : home.files().list(parent)) {
    if (!name.starts_with(group + std::string{kRunInfix})) continue;
    std::error_code error;
    for (int attempt = 0; attempt == 0 || (error && attempt < kMostAttempts); ++attempt)
      std::filesystem::remove_all(parent / name, error);
    if (error) throw_system_error(error.value(), "remove", (parent / name).string());
  }
}

}  // namespace

std::optional<LockRecord> LockRecord::decode(Bytes content) {
  try {
    ByteReader envelope{content};
    ByteReader body{unseal(kLockFormat, envelope, "a lock file")};
    return LockRecord{body.read<std::uint64_t>("the run"), body.read<std::int32_t>("the process"),
                      std::string{body.read_string("the machine")}, printable(body.read_string("the host"))};
  } catch (const Malformed&) {
    return std::nullopt;
  }
}

std::string to_string(const LockHolder& holder) {
  if (holder.is_here) return fmt::format("process {}", holder.process);
  if (holder.run == 0) return "a process in another container or on another machine";
  return fmt::format("process {} on {}", holder.process, holder.host);
}

GroupLock::GroupLock(const Home& home, const Group& group) : path_{home.lock_file(group.name)} {
  home.files().create_directories(path_.parent_path());
  file_ = UniqueFd{::open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0640)};
  struct stat status{};
  if (!file_.valid() || ::fstat(file_.get(), &status) != 0) throw_system_error(errno, "open", path_.string());
  inode_ = status.st_ino;
  if (flock lock = whole_file(); ::fcntl(file_.get(), F_SETLK, &lock) != 0) {
    if (errno != EAGAIN && errno != EACCES) throw_system_error(errno, "lock", path_.string());
    const auto other = find_holder(home, group.name);
    throw Error{Code::kGroupRunning,
                fmt::format("{} is already running{}", to_string(group), other ? ", as " + to_string(*other) : ""),
                fmt::format("Stop it first: STOP {} in rgsci.", group.name)};
  }
  bypass_nfs_cache(file_.get());
  write_record();
  remove_run_folders(home, group.name);
  const std::lock_guard lock{own_locks().mutex};
  own_locks().files.insert(path_);
}

GroupLock::~GroupLock() {
  if (!file_.valid()) return;
  file_ = UniqueFd{};
  const std::lock_guard lock{own_locks().mutex};
  own_locks().files.erase(own_locks().files.find(path_));
}

// A full disk must not keep a group from starting, or from being deleted. Then there is no record.
void GroupLock::write_record() {
  record_ = {random_id(), ::getpid(), this_machine(), this_host()};
  ByteBuffer body;
  body.put(record_.run);
  body.put(record_.process);
  body.put_string(record_.machine);
  body.put_string(record_.host);
  written_ = seal(kLockFormat, body.view());
  if (::pwrite(file_.get(), written_.data(), written_.size(), 0) == std::ssize(written_)) return;
  written_.clear();
  if (::ftruncate(file_.get(), 0) != 0) throw_system_error(errno, "write", path_.string());
}

std::optional<GroupLock> GroupLock::try_to_take(const Home& home, const Group& group) {
  if (find_holder(home, group.name)) return std::nullopt;
  try {
    return GroupLock{home, group};
  } catch (const Error& error) {
    if (error.code() != Code::kGroupRunning) throw;
    return std::nullopt;
  }
}

// NFS fails each read of a file whose lock it has given away.
bool GroupLock::is_held() const {
  const auto content = read_lock_file(file_.get());
  if (!content || !content->starts_with(written_)) return false;
  struct stat named{};
  return ::stat(path_.c_str(), &named) == 0 ? named.st_ino == inode_ : errno != ENOENT && errno != ESTALE;
}

std::optional<LockHolder> GroupLock::find_holder(const Home& home, const std::string& group) {
  const Path path = home.lock_file(group);
  if (is_own_lock(path)) return std::nullopt;
  const UniqueFd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!file.valid() && errno == ENOENT) return std::nullopt;
  flock lock = whole_file();
  if (!file.valid() || ::fcntl(file.get(), F_GETLK, &lock) != 0) throw_system_error(errno, "examine", path.string());
  if (lock.l_type == F_UNLCK) return std::nullopt;
  const auto record = LockRecord::decode(read_lock_file(file.get()).value_or(""));
  // Some file systems give the id that a process has on another machine, so the kernel's word is not enough.
  const bool is_here = lock.l_pid > 0 && (!record || record->machine == this_machine());
  if (!record) return LockHolder{is_here ? lock.l_pid : 0, is_here ? this_host() : "", 0, is_here};
  return LockHolder{is_here ? lock.l_pid : record->process, record->host, record->run, is_here};
}

std::optional<pid_t> GroupLock::holder(const Home& home, const std::string& group) {
  const auto found = find_holder(home, group);
  if (!found) return std::nullopt;
  return found->is_here ? found->process : 0;
}

bool GroupLock::was_last_taken_on_another_host(const Home& home, const std::string& group) {
  const Path path = home.lock_file(group);
  if (is_own_lock(path)) return false;
  const auto record = LockRecord::decode(home.files().read_whole(path, kMiB).value_or(""));
  return record && record->host != printable(this_host());
}

Path run_folder(const Home& home, const std::string& group, std::uint64_t run) {
  return home.lock_file(group).parent_path() / fmt::format("{}{}{:016x}", group, kRunInfix, run);
}

}  // namespace redogate
