#include "replicat/targets/sqlite/lock_holder.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "common/base/text.h"

namespace redogate::replicat::sqlite {
namespace {

constexpr std::uint64_t kWriteLockInIndex = 120;           // Of FILE-shm, in WAL mode.
constexpr std::uint64_t kReservedLockInFile = 0x40000001;  // Otherwise.

// It reads /proc/locks, since opening the file to ask, and closing it, would drop this process's own locks on it.
long writer_of_byte(const std::string& file, std::uint64_t byte) {
  struct stat facts{};
  if (::stat(file.c_str(), &facts) != 0) return 0;
  std::ifstream locks{"/proc/locks"};
  for (std::string line; std::getline(locks, line);) {
    std::istringstream fields{line};
    std::string skipped;
    std::string mode;
    std::string device_and_inode;
    long process = 0;
    std::uint64_t first = 0;
    std::uint64_t last = 0;
    if (fields >> skipped >> skipped >> skipped >> mode >> process >> device_and_inode >> first >> last &&
        mode == "WRITE" && process > 0 && process != ::getpid() && first <= byte && byte <= last &&
        device_and_inode.ends_with(fmt::format(":{}", facts.st_ino)))
      return process;
  }
  return 0;
}

}  // namespace

std::string describe_writer_of(const std::string& file) {
  long process = writer_of_byte(file + "-shm", kWriteLockInIndex);
  if (process == 0) process = writer_of_byte(file, kReservedLockInFile);
  if (process == 0) return "";
  std::string program;
  std::getline(std::ifstream{fmt::format("/proc/{}/comm", process)}, program);
  return fmt::format("process {}{}", process, program.empty() ? "" : " (" + printable(program) + ')');
}

}  // namespace redogate::replicat::sqlite
