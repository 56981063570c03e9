#include "common/daemon/mounts.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <thread>

#include "common/base/unique_fd.h"

namespace redogate {
namespace {

constexpr auto kLocalTypes = std::to_array<std::string_view>(
    {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"});
// These cut a machine off altogether before they give its locks away.
constexpr auto kClusterTypes = std::to_array<std::string_view>({"ceph", "gfs2", "ocfs2"});

bool has_mount_option(const Mount& mount, std::string_view option) {
  return (',' + mount.options + ',').find(fmt::format(",{},", option)) != std::string::npos;
}

bool nfs_takes_lost_locks_back() {
  std::string setting;
  std::ifstream{"/sys/module/nfs/parameters/recover_lost_locks"} >> setting;
  return setting == "Y";
}

}  // namespace

bool Mount::is_local() const { return std::ranges::count(kLocalTypes, type) != 0; }

Mount mount_of(const Path& path) {
  std::error_code error;
  const std::string real = std::filesystem::weakly_canonical(path, error) / "";
  if (error) throw_system_error(error.value(), "look up", path.string());
  const std::unique_ptr<FILE, int (*)(FILE*)> table{::setmntent("/proc/self/mounts", "re"), ::endmntent};
  Mount found{.type = "an unknown file system"};
  mntent entry{};
  std::string line(16 * kKiB, '\0');
  while (table && ::getmntent_r(table.get(), &entry, line.data(), static_cast<int>(line.size())) != nullptr) {
    const Path folder{entry.mnt_dir};
    // Of two on one folder, the later hides the earlier.
    if (real.starts_with((folder / "").native()) && folder.native().size() >= found.folder.native().size())
      found = {folder, entry.mnt_type, entry.mnt_opts};
  }
  return found;
}

std::optional<Error> obstacle_to_spares(const Mount& mount) {
  const auto obstacle = [&](std::string_view cause, std::string_view next_step) {
    return Error{Code::kSpareUnfit, fmt::format("no spare can use {}, {}", mount.folder.string(), cause), next_step};
  };
  if (mount.is_local()) return std::nullopt;
  for (const std::string_view option : {"nolock", "local_lock=all", "local_lock=posix", "localflocks"}) {
    if (has_mount_option(mount, option))
      return obstacle("whose locks other machines do not see", fmt::format("Mount it without {}.", option));
  }
  if (std::ranges::count(kClusterTypes, mount.type) != 0) return std::nullopt;
  if (mount.type != "nfs4") {
    return obstacle(fmt::format("which is {}: a machine that has lost a lock there may go on writing",
                                mount.type == "nfs" ? "NFS before version 4" : mount.type),
                    "Put the home on NFS 4, CephFS, GFS2 or OCFS2.");
  }
  if (!has_mount_option(mount, "hard"))
    return obstacle("where a write that has timed out may still arrive", "Mount it with the option hard.");
  if (!has_mount_option(mount, "lookupcache=pos") && !has_mount_option(mount, "lookupcache=none")) {
    return obstacle("where a file that another machine has made can stay unseen for a minute",
                    "Mount it with the option lookupcache=positive.");
  }
  if (has_mount_option(mount, "nocto"))
    return obstacle("where a file that another machine has changed is read from a cache", "Mount it without nocto.");
  if (nfs_takes_lost_locks_back()) {
    return obstacle("since this machine takes a lost lock back without a word",
                    "Turn the parameter recover_lost_locks of the kernel's module nfs off.");
  }
  return std::nullopt;
}

std::optional<std::size_t> bypass_nfs_cache(int fd) {
  struct statfs facts{};
  if (::fstatfs(fd, &facts) != 0 || facts.f_type != NFS_SUPER_MAGIC) return std::nullopt;
  if (::fcntl(fd, F_SETFL, O_DIRECT) != 0) throw_system_error(errno, "turn off the cache of", "a file on NFS");
  return static_cast<std::size_t>(facts.f_bsize) / 2;  // The mount's wsize, less room for a buffer that is not aligned.
}

bool append_if_on_nfs(const Path& file, Bytes bytes) {
  constexpr int kMostAttempts = 50;  // The lock may be a dead machine's.
  const UniqueFd fd{::open(file.c_str(), O_WRONLY | O_CLOEXEC)};
  if (!fd.valid() || !bypass_nfs_cache(fd.get())) return false;
  flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 0, .l_len = 0, .l_pid = 0};
  for (int attempt = 1; ::fcntl(fd.get(), F_OFD_SETLK, &lock) != 0 && errno == EAGAIN && attempt < kMostAttempts;
       ++attempt)
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
  struct statx facts{};
  if (::statx(fd.get(), "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_SIZE, &facts) != 0 ||
      ::pwrite(fd.get(), bytes.data(), bytes.size(), static_cast<off_t>(facts.stx_size)) < 0) {
    throw_system_error(errno, "append to", file.string());
  }
  return true;
}

}  // namespace redogate
