// The seam through which all that must survive a power loss is read and written, so that a test can stand in.
// Failures throw Error, naming the path.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/base/bytes.h"

namespace redogate {

using Path = std::filesystem::path;

class File {
 public:
  virtual ~File() = default;
  // Returns less than was asked for only at the end of the file.
  virtual std::size_t read(std::uint64_t offset, std::span<char> into) = 0;
  virtual void write(std::uint64_t offset, Bytes bytes) = 0;
  virtual std::uint64_t size() = 0;
  virtual void truncate(std::uint64_t size) = 0;
  virtual void sync() = 0;                                  // Never retry a failure: the dirty pages may be gone.
  virtual void uncache_before(std::uint64_t /*offset*/) {}  // A hint: the system may use that memory for other files.
};

enum class OpenMode {
  kRead,           // No such file gives a null pointer.
  kUpdate,         // Likewise; for reading and writing.
  kReplace,        // Creates the file, or empties it. Private to the owner and group.
  kReplaceSecret,  // Likewise, but to the owner alone.
};

class FileSystem {
 public:
  virtual ~FileSystem() = default;
  virtual std::unique_ptr<File> open(const Path& file, OpenMode mode) = 0;
  virtual void rename(const Path& from, const Path& to) = 0;
  // Gives a file a second name. False if that cannot be done there, as across file systems.
  virtual bool link(const Path& existing, const Path& added) = 0;
  virtual void remove(const Path& file) = 0;                         // No such file is no failure.
  virtual std::vector<std::string> list(const Path& directory) = 0;  // Sorted names; none if there is no directory.
  virtual void create_directories(const Path& directory) = 0;
  virtual void sync_directory(const Path& directory) = 0;

  bool exists(const Path& file) { return open(file, OpenMode::kRead) != nullptr; }
  void sync_file(const Path& file);
  // Nothing if there is no such file; an Error if it is larger than `limit_bytes`.
  std::optional<std::string> read_whole(const Path& file, std::uint64_t limit_bytes);
  // Readers see the old content or the new. After a power loss it may be neither.
  void replace(const Path& file, Bytes content);
  // After a power loss the file is wholly old or wholly new; once this returns, new.
  void replace_durably(const Path& file, Bytes content, OpenMode mode = OpenMode::kReplace);
};

FileSystem& local_file_system();

}  // namespace redogate
