#include "common/daemon/fenced_file_system.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <atomic>
#include <cerrno>
#include <cstdio>

#include "common/base/error.h"
#include "common/base/local_file.h"
#include "common/daemon/mounts.h"

namespace redogate {
namespace {

using Confirm = std::function<void()>;

class FencedFile final : public File {
 public:
  FencedFile(UniqueFd fd, const Path& path, const Confirm& confirm)
      : nfs_piece_{bypass_nfs_cache(fd.get())}, file_{adopt_local_file(std::move(fd), path)}, confirm_{confirm} {}

  std::size_t read(std::uint64_t offset, std::span<char> into) override { return file_->read(offset, into); }
  std::uint64_t size() override { return file_->size(); }
  void uncache_before(std::uint64_t offset) override { file_->uncache_before(offset); }
  // Piece by piece, so that a reader on another machine sees the bytes at once, and never a hole before them.
  void write(std::uint64_t offset, Bytes bytes) override {
    fenced([&] {
      const std::size_t piece = nfs_piece_.value_or(bytes.size());
      for (std::size_t done = 0; done < bytes.size(); done += piece)
        file_->write(offset + done, bytes.substr(done, piece));
    });
  }
  void truncate(std::uint64_t size) override {
    fenced([&] { file_->truncate(size); });
  }
  void sync() override {
    fenced([&] { file_->sync(); });
  }

 private:
  template <typename Step>
  void fenced(Step step) {
    if (!nfs_piece_) confirm_();  // NFS does it with the step.
    try {
      step();
    } catch (const Error&) {
      confirm_();  // It names the true cause.
      throw;
    }
  }

  std::optional<std::size_t> nfs_piece_;
  std::unique_ptr<File> file_;
  const Confirm& confirm_;
};

class FencedFileSystem final : public FileSystem {
 public:
  FencedFileSystem(Confirm confirm, std::optional<Path> own_folder)
      : confirm_{std::move(confirm)}, own_folder_{std::move(own_folder)} {}

  std::unique_ptr<File> open(const Path& file, OpenMode mode) override {
    if (mode == OpenMode::kRead) return files_.open(file, mode);
    const bool replaces = mode != OpenMode::kUpdate;
    if (replaces) confirm_();
    UniqueFd fd{::open(file.c_str(), O_RDWR | O_CLOEXEC | (replaces ? O_CREAT : 0),
                       mode == OpenMode::kReplaceSecret ? 0600 : 0640)};
    if (!fd.valid() && errno == ENOENT && !replaces) return nullptr;
    if (!fd.valid()) throw_system_error(errno, replaces ? "create" : "open", file.string());
    if (own_folder_) {
      // Shared, since it is not to keep anyone out. It lasts as long as this descriptor, whatever others are closed.
      flock lock{.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = 0, .l_len = 0, .l_pid = 0};
      if (::fcntl(fd.get(), F_OFD_SETLK, &lock) != 0) fail(errno, "lock", file);
      confirm_();
    }
    auto opened = std::make_unique<FencedFile>(std::move(fd), file, confirm_);
    if (replaces && opened->size() > 0) opened->truncate(0);
    return opened;
  }

  void rename(const Path& from, const Path& to) override {
    confirm_();
    const auto passing = name_in_own_folder();
    if (!passing) return files_.rename(from, to);
    // A crash on the way loses a file, which only one that is staged can bear. Any other gets its new name first.
    if (from.extension() != ".new") {
      remove(to);
      return link(from, to) ? remove(from) : files_.rename(from, to);
    }
    if (std::rename(from.c_str(), passing->c_str()) != 0) {
      if (errno == EXDEV) return files_.rename(from, to);  // In another mount, where no spare is allowed.
      fail(errno, "rename", from);
    }
    if (std::rename(passing->c_str(), to.c_str()) == 0) return;
    const int failure = errno;
    std::rename(passing->c_str(), from.c_str());  // For another try, once the disk has room.
    fail(failure, "rename", from);
  }

  void remove(const Path& file) override {
    confirm_();
    const auto passing = name_in_own_folder();
    if (!passing) return files_.remove(file);
    if (std::rename(file.c_str(), passing->c_str()) == 0) return files_.remove(*passing);
    if (errno == EXDEV) return files_.remove(file);
    if (const int failure = errno; failure != ENOENT || ::access(own_folder_->c_str(), F_OK) != 0)
      fail(failure, "remove", file);
    confirm_();
  }

  bool link(const Path& existing, const Path& added) override {
    confirm_();
    return files_.link(existing, added);
  }
  std::vector<std::string> list(const Path& directory) override { return files_.list(directory); }
  void create_directories(const Path& directory) override { files_.create_directories(directory); }
  void sync_directory(const Path& directory) override { files_.sync_directory(directory); }

 private:
  std::optional<Path> name_in_own_folder() {
    return own_folder_ ? std::optional{*own_folder_ / fmt::format("{}.passing", ++names_)} : std::nullopt;
  }

  [[noreturn]] void fail(int error_number, std::string_view action, const Path& file) const {
    confirm_();
    throw_system_error(error_number, action, file.string());
  }

  FileSystem& files_ = local_file_system();
  Confirm confirm_;
  std::optional<Path> own_folder_;
  std::atomic<std::uint64_t> names_ = 0;
};

}  // namespace

std::unique_ptr<FileSystem> fenced_file_system(std::function<void()> confirm, std::optional<Path> own_folder) {
  return std::make_unique<FencedFileSystem>(std::move(confirm), std::move(own_folder));
}

}  // namespace redogate
