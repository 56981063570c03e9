// A segment or history file, plain or compressed.
#pragma once

#include <optional>

#include "common/base/error.h"
#include "common/base/file_system.h"
#include "extract/sources/postgres_wal/log/decompressor.h"

namespace redogate::extract {

// A tool that sets a file's size first and fills it afterwards shows no other sign of being at work.
bool was_just_written(const Path& file);
Error incomplete_file_error(const Path& file);

class LogFile {
 public:
  // Both throw if it is in a form that cannot be read, such as encrypted.
  static std::optional<LogFile> open(FileSystem& files, const Path& path);  // Nothing if there is none.
  LogFile(Path path, std::shared_ptr<File> file);

  const Path& path() const { return path_; }
  // Offsets are in the content as it was before compression. Reads less only where that ends.
  std::size_t read(std::uint64_t offset, std::span<char> into);
  bool has_byte_at(std::uint64_t offset);
  std::optional<std::uint64_t> system_id();  // Nothing unless it begins as a segment does.

 private:
  void rewind();
  std::size_t expand(std::span<char> into);

  Path path_;
  std::shared_ptr<File> file_;
  std::unique_ptr<Decompressor> decompressor_;
  std::uint64_t file_offset_ = 0;
  std::uint64_t content_offset_ = 0;
  ByteBuffer input_;
  Bytes unread_input_;
};

}  // namespace redogate::extract
