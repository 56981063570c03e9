#include "common/trail/block_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "common/base/crc32c.h"

namespace redogate::trail {
namespace {

constexpr std::size_t kReadBytes = 512 * kKiB;

bool all_zero(Bytes bytes) { return bytes.find_first_not_of('\0') == Bytes::npos; }

}  // namespace

Mark mark_after(const FileHeader& header, Bytes encoded) {
  return {.end = {header.sequence, encoded.size()},
          .checksum_offset = encoded.size() - 4,
          .checksum = checksum_of_header(encoded),
          .last_commit = header.last_commit};
}

Mark mark_after(const Mark& previous, const BlockHeader& header, Bytes encoded) {
  const std::uint64_t payload_offset = previous.end.offset + BlockHeader::kBytes;
  return {.end = {previous.end.sequence, payload_offset + header.payload_bytes},
          .checksum_offset = payload_offset - 4,
          .checksum = checksum_of_header(encoded),
          .last_commit = header.last_commit};
}

Error damage(const Path& trail, TrailPosition at, std::string_view cause) {
  return {Code::kTrailDamaged, fmt::format("the trail is damaged in {}: {}", describe(trail, at), cause),
          "Restore that file from a good copy and start the group again. After a power loss, start the extract "
          "first: it writes a torn tail again."};
}

BlockReader::BlockReader(FileSystem& files, Path path, std::unique_ptr<File> file)
    : files_{&files}, path_{std::move(path)}, file_{std::move(file)} {}

std::optional<BlockReader> BlockReader::open(FileSystem& files, const Path& trail, std::uint32_t sequence) {
  const Path path = file_path(trail, sequence);
  auto file = files.open(path, OpenMode::kRead);
  if (!file) return std::nullopt;
  std::array<char, kLargestFileHeaderBytes> start;
  const Bytes bytes{start.data(), file->read(0, start)};
  BlockReader blocks{files, path, std::move(file)};
  try {
    ByteReader reader{bytes};
    blocks.file_header_ = decode_file_header(reader, path);
    blocks.mark_ = mark_after(blocks.file_header_, bytes.substr(0, bytes.size() - reader.rest().size()));
  } catch (const Malformed& malformed) {
    throw damage(trail, {sequence, 0}, malformed.what());
  }
  if (blocks.file_header_.sequence != sequence) {
    throw damage(trail, {sequence, 0}, fmt::format("its header says that it is file {}", blocks.file_header_.sequence));
  }
  return blocks;
}

void BlockReader::seek(const Mark& mark) {
  mark_ = mark;
  buffer_.clear();
}

std::optional<BlockHeader> BlockReader::peek() {
  const Bytes encoded = bytes_at(mark_.end.offset, BlockHeader::kBytes);
  // A file system may show zeros for what was written but not synced before a power loss.
  if (encoded.size() < BlockHeader::kBytes || (all_zero(encoded) && only_zeros_follow())) {
    buffer_.clear();
    return std::nullopt;
  }
  const BlockHeader header = decode_block_header(encoded);
  if (header.link != mark_.checksum) throw Malformed{"a block does not follow from the one before it"};
  peeked_ = mark_after(mark_, header, encoded);
  if (peeked_.end.offset > buffer_offset_ + buffer_.size() && peeked_.end.offset > file_->size()) {
    buffer_.clear();
    return std::nullopt;
  }
  return header;
}

Bytes BlockReader::take(const BlockHeader& header) {
  const Bytes payload = bytes_at(mark_.end.offset + BlockHeader::kBytes, header.payload_bytes);
  if (payload.size() != header.payload_bytes || crc32c(payload) != header.payload_crc) {
    throw Malformed{"a block's checksum is wrong"};
  }
  mark_ = peeked_;
  return payload;
}

bool BlockReader::mark_survives() {
  auto current = files_->open(path_, OpenMode::kRead);
  std::array<char, 4> checksum{};
  if (!current || current->size() < mark_.end.offset) return false;
  current->read(mark_.checksum_offset, checksum);
  file_ = std::move(current);  // It may be another file now, with the same beginning.
  return load<std::uint32_t>(checksum.data()) == mark_.checksum;
}

Bytes BlockReader::bytes_at(std::uint64_t offset, std::size_t size) {
  if (offset < buffer_offset_ || offset + size > buffer_offset_ + buffer_.size()) {
    const std::size_t wanted = std::max(size, kReadBytes);
    buffer_.reset(4 * wanted);
    if (offset / kCachedTrailBytes != buffer_offset_ / kCachedTrailBytes)
      file_->uncache_before(end_of_uncached(offset));
    buffer_offset_ = offset;
    buffer_.truncate(file_->read(offset, {buffer_.extend(wanted), wanted}));
  }
  return buffer_.view().substr(offset - buffer_offset_, size);
}

bool BlockReader::only_zeros_follow() {
  std::array<char, 8 * kKiB> piece;
  std::uint64_t offset = mark_.end.offset;
  while (const std::size_t size = file_->read(offset, piece)) {
    if (!all_zero({piece.data(), size})) return false;
    offset += size;
  }
  return true;
}

}  // namespace redogate::trail
