// A WAL record split into its blocks and main data, whatever it means.
#pragma once

#include <array>
#include <span>

#include "common/base/bytes.h"
#include "common/change/position.h"
#include "extract/sources/postgres_wal/wal/ids.h"
#include "extract/sources/postgres_wal/wal/version.h"

namespace redogate::extract {

inline constexpr std::size_t kRecordHeaderBytes = 24;

enum class ResourceManager : std::uint8_t {
  kXlog = 0,
  kTransaction = 1,
  kDatabase = 4,
  kRelationMap = 7,
  kStandby = 8,
  kHeap2 = 9,
  kHeap = 10,
  kSequence = 15,
  kLogicalMessage = 21,
};

struct BlockReference {
  std::uint8_t id = 0;
  bool main_fork = false;
  bool starts_empty = false;
  FileLocator file;
  std::uint32_t number = 0;
  Bytes data;
  Bytes image;  // Of the page after the change; empty if there is none.
  std::uint8_t image_flags = 0;
  std::uint16_t hole_offset = 0;
  std::uint16_t hole_bytes = 0;
};

// A view into the reader's buffer.
struct Record {
  Lsn lsn;
  Lsn previous;
  std::uint32_t crc = 0;
  Xid xid = Xid::kNone;
  Xid top_xid = Xid::kNone;  // Only on the first record of a subtransaction.
  ResourceManager manager = ResourceManager::kXlog;
  std::uint8_t info = 0;
  Bytes main_data;
  std::size_t block_count = 0;
  std::array<BlockReference, 33> block_storage;

  std::span<const BlockReference> blocks() const { return {block_storage.data(), block_count}; }
  const BlockReference* find_block(std::uint8_t id) const;
  const BlockReference& heap_block() const;  // Block 0 of a row record.
};

// Checks the CRC of a whole record and fills in all but its LSN. Throws Malformed.
void parse_record(Bytes bytes, const WalVersion& version, Record& record);

// Undoes the compression and the hole of a block's image. Throws Malformed.
void restore_image(const BlockReference& block, const WalVersion& version, std::span<char, kPageBytes> page);

}  // namespace redogate::extract
