#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "common/base/error.h"
#include "common/base/file_system.h"
#include "common/base/local_file.h"
#include "common/base/unique_fd.h"

namespace redogate {
namespace {

constexpr mode_t kFileMode = 0640;
constexpr mode_t kSecretMode = 0600;
constexpr mode_t kDirectoryMode = 0750;

// Makes a system call again for as long as a signal interrupts it, and throws if it fails.
template <typename Call>
auto checked(const char* action, const Path& path, Call call) {
  for (;;) {
    const auto result = call();
    if (result >= 0) return result;
    if (errno != EINTR) throw_system_error(errno, action, path.string());
  }
}

// Never reported as a full disk, which is waited out: a second sync would succeed, without what the first has dropped.
Error failed_sync(const Error& error) {
  return {Code::kFileAccess, error.cause(), "Look at that disk and its free space, and start the group again."};
}

class LocalFile final : public File {
 public:
  LocalFile(UniqueFd fd, Path path) : fd_{std::move(fd)}, path_{std::move(path)} {}

  std::size_t read(std::uint64_t offset, std::span<char> into) override {
    std::size_t done = 0;
    while (done < into.size()) {
      const auto count = checked("read", path_, [&] {
        return ::pread(fd_.get(), into.data() + done, into.size() - done, static_cast<off_t>(offset + done));
      });
      if (count == 0) break;
      done += static_cast<std::size_t>(count);
    }
    return done;
  }

  void write(std::uint64_t offset, Bytes bytes) override {
    for (std::size_t done = 0; done < bytes.size();) {
      done += static_cast<std::size_t>(checked("write", path_, [&] {
        return ::pwrite(fd_.get(), bytes.data() + done, bytes.size() - done, static_cast<off_t>(offset + done));
      }));
    }
  }

  std::uint64_t size() override {
    struct stat status{};
    checked("examine", path_, [&] { return ::fstat(fd_.get(), &status); });
    return static_cast<std::uint64_t>(status.st_size);
  }

  void truncate(std::uint64_t size) override {
    checked("truncate", path_, [&] { return ::ftruncate(fd_.get(), static_cast<off_t>(size)); });
  }

  // Linux keeps the pages that it could not write, as if it had. A restart must see what the disk has instead.
  void sync() override {
    try {
      checked("sync", path_, [&] { return ::fdatasync(fd_.get()); });
    } catch (const Error& error) {
      ::posix_fadvise(fd_.get(), 0, 0, POSIX_FADV_DONTNEED);
      throw failed_sync(error);
    }
  }

  void uncache_before(std::uint64_t offset) override {
    if (offset > 0)
      ::posix_fadvise(fd_.get(), 0, static_cast<off_t>(offset), POSIX_FADV_DONTNEED);  // 0 would mean all.
  }

 private:
  UniqueFd fd_;
  Path path_;
};

class LocalFileSystem final : public FileSystem {
 public:
  std::unique_ptr<File> open(const Path& file, OpenMode mode) override {
    const bool replacing = mode == OpenMode::kReplace || mode == OpenMode::kReplaceSecret;
    const int flags = (mode == OpenMode::kRead ? O_RDONLY : O_RDWR) | (replacing ? O_CREAT | O_TRUNC : 0);
    UniqueFd fd{::open(file.c_str(), flags | O_CLOEXEC, mode == OpenMode::kReplaceSecret ? kSecretMode : kFileMode)};
    if (fd.valid()) return std::make_unique<LocalFile>(std::move(fd), file);
    if (errno == ENOENT && !replacing) return nullptr;
    throw_system_error(errno, replacing ? "create" : "open", file.string());
  }

  void rename(const Path& from, const Path& to) override {
    checked("rename", from, [&] { return std::rename(from.c_str(), to.c_str()); });
  }

  bool link(const Path& existing, const Path& added) override {
    if (::link(existing.c_str(), added.c_str()) == 0) return true;
    if (errno == EXDEV || errno == EPERM || errno == EOPNOTSUPP) return false;
    throw_system_error(errno, "link to", existing.string());
  }

  void remove(const Path& file) override {
    if (::unlink(file.c_str()) != 0 && errno != ENOENT) throw_system_error(errno, "remove", file.string());
  }

  std::vector<std::string> list(const Path& directory) override {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry{directory, error}, end; !error && entry != end;
         entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    if (error && error.value() != ENOENT) throw_system_error(error.value(), "list", directory.string());
    std::ranges::sort(names);
    return names;
  }

  void create_directories(const Path& directory) override {
    if (directory.empty()) return;
    if (std::error_code ignored; std::filesystem::is_directory(directory, ignored)) {
      // Whoever made it may have died before this sync.
      if (::access(directory.parent_path().c_str(), R_OK | W_OK) == 0) sync_directory(directory.parent_path());
      return;
    }
    create_directories(directory.parent_path());
    if (::mkdir(directory.c_str(), kDirectoryMode) != 0 && errno != EEXIST) {
      throw_system_error(errno, "create", directory.string());
    }
    sync_directory(directory.parent_path());
  }

  void sync_directory(const Path& directory) override {
    const char* name = directory.empty() ? "." : directory.c_str();
    const UniqueFd fd{checked("open", directory, [&] { return ::open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC); })};
    try {
      checked("sync", directory, [&] { return ::fsync(fd.get()); });
    } catch (const Error& error) {
      throw failed_sync(error);
    }
  }
};

}  // namespace

std::unique_ptr<File> adopt_local_file(UniqueFd fd, const Path& path) {
  return std::make_unique<LocalFile>(std::move(fd), path);
}

FileSystem& local_file_system() {
  static LocalFileSystem instance;
  return instance;
}

}  // namespace redogate
