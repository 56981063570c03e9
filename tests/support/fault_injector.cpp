// For LD_PRELOAD. It acts on writes to the files whose path contains FAULT_PATH: the write that FAULT_KILL_AT numbers
// is cut in half by SIGKILL, and all find the disk full while the file FAULT_FULL_WHILE exists. The call that
// FAULT_SLOW names (pread, pwrite or fsync) takes 0.7 s. The sync that FAULT_SYNC_FAILS_AT numbers fails, and says so.
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

bool is_watched(int fd) {
  const char* part = std::getenv("FAULT_PATH");
  std::array<char, 4096> path{};
  return part != nullptr &&
         ::readlink(("/proc/self/fd/" + std::to_string(fd)).c_str(), path.data(), path.size() - 1) > 0 &&
         std::string_view{path.data()}.find(part) != std::string_view::npos;
}

void slow_down(std::string_view call, int fd) {
  if (const char* slow = std::getenv("FAULT_SLOW"); slow != nullptr && call == slow && is_watched(fd))
    ::usleep(700'000);
}

int sync_by(long call, int fd) {
  static std::atomic<long> syncs = 0;
  slow_down("fsync", fd);
  const char* failing = std::getenv("FAULT_SYNC_FAILS_AT");
  if (failing == nullptr || !is_watched(fd) || ++syncs != std::atol(failing))
    return static_cast<int>(::syscall(call, fd));
  std::fputs("a sync was made to fail\n", stderr);
  errno = ENOSPC;
  return -1;
}

}  // namespace

extern "C" int fsync(int fd) { return sync_by(SYS_fsync, fd); }

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int fdatasync(int fd) { return sync_by(SYS_fdatasync, fd); }

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t pread(int fd, void* bytes, size_t size, off_t offset) {
  slow_down("pread", fd);
  return ::syscall(SYS_pread64, fd, bytes, size, offset);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t pwrite(int fd, const void* bytes, size_t size, off_t offset) {
  static std::atomic<long> writes = 0;
  slow_down("pwrite", fd);
  if (is_watched(fd)) {
    if (const char* flag = std::getenv("FAULT_FULL_WHILE"); flag != nullptr && ::access(flag, F_OK) == 0) {
      errno = ENOSPC;
      return -1;
    }
    if (const char* last = std::getenv("FAULT_KILL_AT"); last != nullptr && ++writes == std::atol(last)) {
      ::syscall(SYS_pwrite64, fd, bytes, size / 2, offset);
      std::raise(SIGKILL);
    }
  }
  return ::syscall(SYS_pwrite64, fd, bytes, size, offset);
}
