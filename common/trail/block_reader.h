// Frames and verifies the blocks of one trail file, which may be growing or being cut back as it is read.
#pragma once

#include <memory>
#include <optional>

#include <algorithm>
#include "common/base/error.h"
#include "common/trail/format.h"

namespace redogate::trail {

// The end of a block or of a file header, with what it takes to tell later that it is still the same one.
struct Mark {
  TrailPosition end;
  std::uint64_t checksum_offset = 0;  // Where its header's checksum is.
  std::uint32_t checksum = 0;
  Csn last_commit{};

  friend bool operator==(const Mark&, const Mark&) = default;
};

Mark mark_after(const FileHeader& header, Bytes encoded);
Mark mark_after(const Mark& previous, const BlockHeader& header, Bytes encoded);

Error damage(const Path& trail, TrailPosition at, std::string_view cause);

// A trail is written once and read once, so a backlog must not push a database's pages out of memory. Writers and
// readers leave only this much behind them cached, which is enough for a reader that keeps up.
inline constexpr std::uint64_t kCachedTrailBytes = 4 * kMiB;
inline std::uint64_t end_of_uncached(std::uint64_t offset) {
  return std::max(offset, kCachedTrailBytes) - kCachedTrailBytes;
}

class BlockReader {
 public:
  // Nothing if there is no such file.
  static std::optional<BlockReader> open(FileSystem& files, const Path& trail, std::uint32_t sequence);

  const FileHeader& file_header() const { return file_header_; }
  const Mark& mark() const { return mark_; }
  void seek(const Mark& mark);

  // The header of the block after the mark; nothing if that block is not wholly written yet. Throws Malformed.
  std::optional<BlockHeader> peek();
  // Both move the mark past the block that peek() gave. The payload is verified, and lives until the next call.
  Bytes take(const BlockHeader& header);
  void skip() { mark_ = peeked_; }

  // Whether the file at this path still has the block that the mark follows.
  bool mark_survives();
  bool has_bytes_past_mark() { return file_->size() > mark_.end.offset; }
  void sync() { file_->sync(); }  // What has been read then outlasts a power loss.

 private:
  BlockReader(FileSystem& files, Path path, std::unique_ptr<File> file);
  Bytes bytes_at(std::uint64_t offset, std::size_t size);  // Fewer at the end of the file.
  bool only_zeros_follow();

  FileSystem* files_;
  Path path_;
  std::unique_ptr<File> file_;
  FileHeader file_header_;
  Mark mark_;
  Mark peeked_;
  ByteBuffer buffer_;
  std::uint64_t buffer_offset_ = 0;
};

}  // namespace redogate::trail
