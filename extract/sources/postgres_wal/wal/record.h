// A WAL record split into its blocks and main data, whatever it means. The layout is that of access/xlogrecord.h:
// XLogRecord, then a short header for each block and for the main data, then their contents in the same order.
#pragma once

#include <array>
#include <span>

#include "common/base/bytes.h"
#include "common/change/position.h"
#include "extract/sources/postgres_wal/wal/ids.h"
#include "extract/sources/postgres_wal/wal/version.h"

namespace redogate::extract {

inline constexpr std::size_t kRecordHeaderBytes = 24;  // SizeOfXLogRecord
inline constexpr std::size_t kRecordAlignment = 8;     // MAXALIGN
inline constexpr std::uint8_t kLastBlockId = 32;       // XLR_MAX_BLOCK_ID

enum class ResourceManager : std::uint8_t {
  kXlog = 0,             // RM_XLOG_ID
  kTransaction = 1,      // RM_XACT_ID
  kStorage = 2,          // RM_SMGR_ID
  kDatabase = 4,         // RM_DBASE_ID
  kRelationMap = 7,      // RM_RELMAP_ID
  kStandby = 8,          // RM_STANDBY_ID
  kHeap2 = 9,            // RM_HEAP2_ID
  kHeap = 10,            // RM_HEAP_ID
  kBtree = 11,           // RM_BTREE_ID
  kSequence = 15,        // RM_SEQ_ID
  kLogicalMessage = 21,  // RM_LOGICALMSG_ID
};

// A page that the record changes: XLogRecordBlockHeader and what follows it.
struct BlockReference {
  std::uint8_t id = 0;
  bool main_fork = false;
  bool starts_empty = false;  // BKPBLOCK_WILL_INIT
  FileLocator file;
  std::uint32_t number = 0;
  Bytes data;
  Bytes image;                    // The full-page image, from after the change; empty if there is none.
  std::uint8_t image_flags = 0;   // bimg_info
  std::uint16_t hole_offset = 0;  // An image leaves out the free space in the middle of its page.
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
  std::array<BlockReference, kLastBlockId + 1> block_storage;

  int operation() const { return info & 0xF0; }  // XLR_RMGR_INFO_MASK
  std::span<const BlockReference> blocks() const { return {block_storage.data(), block_count}; }
  const BlockReference* find_block(std::uint8_t id) const;
  const BlockReference& heap_block() const;  // Block 0 of a row record.
};

// Checks the CRC of a whole record and fills in all but its LSN. Throws Malformed.
void parse_record(Bytes bytes, const WalVersion& version, Record& record);

// Undoes the compression and the hole of a block's image. Throws Malformed.
void restore_image(const BlockReference& block, const WalVersion& version, std::span<char, kPageBytes> page);

}  // namespace redogate::extract
