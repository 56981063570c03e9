// A segment or history file, plain or compressed.
#pragma once

#include <array>
#include <optional>

#include "common/base/file_system.h"
#include "extract/sources/postgres_wal/log/decompressor.h"

namespace redogate::extract {

// What archivers add to a file's name. Its first bytes, not this, say how it is compressed.
inline constexpr std::array<std::string_view, 5> kLogFileSuffixes{"", ".gz", ".lz4", ".zst", ".zstd"};

class LogFile {
 public:
  static std::optional<LogFile> open(FileSystem& files, const Path& path);  // Nothing if there is none.

  const Path& path() const { return path_; }
  // Offsets are in the content as it was before compression. Reads less only where that ends.
  std::size_t read(std::uint64_t offset, std::span<char> into);
  bool has_byte_at(std::uint64_t offset);

 private:
  LogFile(Path path, std::unique_ptr<File> file);
  void rewind();
  std::size_t expand(std::span<char> into);

  Path path_;
  std::unique_ptr<File> file_;
  std::unique_ptr<Decompressor> decompressor_;
  std::uint64_t file_offset_ = 0;
  std::uint64_t content_offset_ = 0;
  ByteBuffer input_;
  Bytes unread_input_;
};

}  // namespace redogate::extract
