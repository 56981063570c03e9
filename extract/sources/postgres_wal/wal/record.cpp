#include "extract/sources/postgres_wal/wal/record.h"

#include <fmt/core.h>
#include <zstd.h>

#include "common/base/byte_reader.h"
#include "common/base/crc32c.h"
#include "common/postgres/server_routines.h"
#include "extract/sources/postgres_wal/wal/lz4_block.h"

namespace redogate::extract {
namespace {

// Offsets in XLogRecord. The record reader has used xl_tot_len, at 0.
namespace record_header {
constexpr std::size_t kXid = 4;       // xl_xid
constexpr std::size_t kPrevious = 8;  // xl_prev
constexpr std::size_t kInfo = 16;     // xl_info
constexpr std::size_t kManager = 17;  // xl_rmid
constexpr std::size_t kCrc = 20;      // xl_crc, of the body and then of the header up to here.
}  // namespace record_header

constexpr std::uint8_t kTopXidId = 252;         // XLR_BLOCK_ID_TOPLEVEL_XID
constexpr std::uint8_t kOriginId = 253;         // XLR_BLOCK_ID_ORIGIN
constexpr std::uint8_t kLongMainDataId = 254;   // XLR_BLOCK_ID_DATA_LONG
constexpr std::uint8_t kShortMainDataId = 255;  // XLR_BLOCK_ID_DATA_SHORT

constexpr std::uint8_t kForkMask = 0x0F;      // BKPBLOCK_FORK_MASK
constexpr std::uint8_t kHasImage = 0x10;      // BKPBLOCK_HAS_IMAGE
constexpr std::uint8_t kStartsEmpty = 0x40;   // BKPBLOCK_WILL_INIT
constexpr std::uint8_t kSameFile = 0x80;      // BKPBLOCK_SAME_REL
constexpr std::uint8_t kImageHasHole = 0x01;  // BKPIMAGE_HAS_HOLE

struct PayloadSizes {
  std::uint16_t image;
  std::uint16_t data;
};

// XLogRecordBlockHeader after its id; with an image, XLogRecordBlockImageHeader and XLogRecordBlockCompressHeader.
PayloadSizes read_block_header(ByteReader& reader, const WalVersion& version, const BlockReference* before,
                               BlockReference& block) {
  const auto flags = reader.read<std::uint8_t>("a block's flags");
  PayloadSizes sizes{.image = 0, .data = reader.read<std::uint16_t>("a block's length")};
  block.main_fork = (flags & kForkMask) == 0;
  block.starts_empty = (flags & kStartsEmpty) != 0;
  if ((flags & kHasImage) != 0) {
    sizes.image = reader.read<std::uint16_t>("an image's length");
    block.hole_offset = reader.read<std::uint16_t>("an image's hole");
    block.image_flags = reader.read<std::uint8_t>("an image's flags");
    if ((block.image_flags & (version.image_pglz | version.image_lz4 | version.image_zstd)) == 0) {
      block.hole_bytes = static_cast<std::uint16_t>(kPageBytes - sizes.image);
    } else {
      block.hole_bytes = (block.image_flags & kImageHasHole) != 0 ? reader.read<std::uint16_t>("an image's hole") : 0;
    }
  }
  if ((flags & kSameFile) == 0) {
    block.file = FileLocator::load_from(reader.take(FileLocator::kBytes, "a block's file").data());
  } else if (before != nullptr) {
    block.file = before->file;
  } else {
    throw Malformed{"the first block names no file"};
  }
  block.number = reader.read<std::uint32_t>("a block's number");
  return sizes;
}

void parse_body(Bytes body, const WalVersion& version, Record& record) {
  ByteReader reader{body};
  std::array<PayloadSizes, kLastBlockId + 1> sizes;
  std::size_t payload_bytes = 0;
  std::size_t main_bytes = 0;
  record.block_count = 0;
  record.top_xid = Xid::kNone;
  // The headers end with that of the main data, or where only the contents that they announced are left.
  while (reader.rest().size() > payload_bytes) {
    const auto id = reader.read<std::uint8_t>("a header's id");
    if (id <= kLastBlockId) {
      const std::size_t index = record.block_count++;
      const BlockReference* before = index == 0 ? nullptr : &record.block_storage[index - 1];
      if (before != nullptr && id <= before->id) throw Malformed{"its blocks are out of order"};
      record.block_storage[index].id = id;
      sizes[index] = read_block_header(reader, version, before, record.block_storage[index]);
      payload_bytes += std::size_t{sizes[index].image} + sizes[index].data;
    } else if (id == kShortMainDataId || id == kLongMainDataId) {
      main_bytes = id == kShortMainDataId ? reader.read<std::uint8_t>("the length of the main data")
                                          : reader.read<std::uint32_t>("the length of the main data");
      break;
    } else if (id == kTopXidId) {
      record.top_xid = Xid{reader.read<std::uint32_t>("the top-level xid")};
    } else if (id == kOriginId) {
      reader.skip(2, "the origin");  // RepOriginId
    } else {
      throw Malformed{fmt::format("it has a header with the unknown id {}", id)};
    }
  }
  for (std::size_t index = 0; index < record.block_count; ++index) {
    record.block_storage[index].image = reader.take(sizes[index].image, "a page image");
    record.block_storage[index].data = reader.take(sizes[index].data, "a block's data");
  }
  record.main_data = reader.take(main_bytes, "the main data");
  reader.expect_end("the main data");
}

bool expand_image(const BlockReference& block, const WalVersion& version, std::span<char> into) {
  if ((block.image_flags & version.image_pglz) != 0) return expand_pglz(block.image, into);
  if ((block.image_flags & version.image_lz4) != 0) return expand_lz4_block(block.image, into);
  if ((block.image_flags & version.image_zstd) != 0) {
    return ZSTD_decompress(into.data(), into.size(), block.image.data(), block.image.size()) == into.size();
  }
  return block.image.copy(into.data(), into.size()) == into.size();
}

}  // namespace

const BlockReference* Record::find_block(std::uint8_t id) const {
  for (const BlockReference& block : blocks()) {
    if (block.id == id) return &block;
  }
  return nullptr;
}

const BlockReference& Record::heap_block() const {
  if (block_count == 0 || block_storage[0].id != 0 || !block_storage[0].main_fork) {
    throw Malformed{"a row record names no table page"};
  }
  return block_storage[0];
}

[[gnu::flatten]] void parse_record(Bytes bytes, const WalVersion& version, Record& record) {
  const Bytes body = bytes_from(bytes, kRecordHeaderBytes, "the record header");
  const char* header = bytes.data();
  record.crc = load<std::uint32_t>(header + record_header::kCrc);
  if (crc32c_of_both(body, {header, record_header::kCrc}) != record.crc)
    throw Malformed{"a record's checksum (CRC) is wrong"};
  record.xid = Xid{load<std::uint32_t>(header + record_header::kXid)};
  record.previous = Lsn{load<std::uint64_t>(header + record_header::kPrevious)};
  record.info = load<std::uint8_t>(header + record_header::kInfo);
  record.manager = ResourceManager{load<std::uint8_t>(header + record_header::kManager)};
  parse_body(body, version, record);
}

void restore_image(const BlockReference& block, const WalVersion& version, std::span<char, kPageBytes> page) {
  const std::size_t hole_end = std::size_t{block.hole_offset} + block.hole_bytes;
  if (hole_end > kPageBytes || !expand_image(block, version, page.first(kPageBytes - block.hole_bytes))) {
    throw Malformed{"a page image does not expand to a page"};
  }
  std::memmove(page.data() + hole_end, page.data() + block.hole_offset, kPageBytes - hole_end);
  std::memset(page.data() + block.hole_offset, 0, block.hole_bytes);
}

}  // namespace redogate::extract
