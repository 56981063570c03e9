#include "common/base/file_system.h"

#include <fmt/core.h>

#include "common/base/error.h"

namespace redogate {
namespace {

Path staging_path(const Path& file) { return Path{file} += ".new"; }

}  // namespace

std::optional<std::string> FileSystem::read_whole(const Path& file, std::uint64_t limit_bytes) {
  const auto opened = open(file, OpenMode::kRead);
  if (!opened) return std::nullopt;
  const std::uint64_t size = opened->size();
  if (size > limit_bytes) {
    throw Error{Code::kFileAccess, fmt::format("{} has {} bytes; the limit is {}", file.string(), size, limit_bytes),
                "Check that it is the right file."};
  }
  std::string content(size, '\0');
  content.resize(opened->read(0, content));
  return content;
}

void FileSystem::sync_file(const Path& file) {
  const auto opened = open(file, OpenMode::kUpdate);
  if (!opened) throw_system_error(ENOENT, "open", file.string());
  opened->sync();
}

void FileSystem::replace(const Path& file, Bytes content) {
  open(staging_path(file), OpenMode::kReplace)->write(0, content);
  rename(staging_path(file), file);
}

void FileSystem::replace_durably(const Path& file, Bytes content, OpenMode mode) {
  const auto staged = open(staging_path(file), mode);
  staged->write(0, content);
  staged->sync();  // Or the rename may reach the disk before the bytes do.
  rename(staging_path(file), file);
  sync_directory(file.parent_path());
}

}  // namespace redogate
