// WAL that a test writes itself: records, and the pages that hold them.
#pragma once

#include <string>
#include <vector>

#include "common/base/crc32c.h"
#include "extract/sources/postgres_wal/wal/record_reader.h"

namespace redogate::extract {

// The numbers one after another, as the server stores them.
template <std::integral... Numbers>
std::string packed(Numbers... numbers) {
  ByteBuffer bytes;
  (bytes.put(numbers), ...);
  return std::string{bytes.view()};
}

struct MadeUpRecord {
  struct Block {
    FileLocator file;
    std::uint32_t number = 0;
    std::string data{};
  };

  ResourceManager manager = ResourceManager::kLogicalMessage;
  std::uint8_t info = 0;
  std::uint32_t xid = 0;
  std::vector<Block> blocks{};
  std::string main_data{};

  std::string encode(Lsn previous) const {
    constexpr std::uint8_t kHasData = 0x20;      // BKPBLOCK_HAS_DATA
    constexpr std::uint8_t kLongMainData = 254;  // XLR_BLOCK_ID_DATA_LONG
    std::string body;
    for (std::size_t id = 0; id < blocks.size(); ++id) {
      const Block& block = blocks[id];
      body += packed(static_cast<std::uint8_t>(id), kHasData, static_cast<std::uint16_t>(block.data.size()),
                     block.file.tablespace, block.file.database, block.file.filenode, block.number);
    }
    if (!main_data.empty()) body += packed(kLongMainData, static_cast<std::uint32_t>(main_data.size()));
    for (const Block& block : blocks) body += block.data;
    body += main_data;
    const std::string header = packed(static_cast<std::uint32_t>(kRecordHeaderBytes + body.size()), xid, previous.value,
                                      info, static_cast<std::uint8_t>(manager), std::uint16_t{0});
    return header + packed(crc32c(header, crc32c(body))) + body;
  }
};

// Of PostgreSQL 15, from the start of a segment on.
class MadeUpWal final : public WalBytes {
 public:
  static constexpr std::size_t kSegmentBytes = kMiB;
  static constexpr Lsn kStart{kSegmentBytes};

  const SourceIdentity identity{.system_id = 77,
                                .major_version = 15,
                                .segment_bytes = kSegmentBytes,
                                .database = {5, 1663},
                                .database_name = "db"};
  std::string replacement;  // If set, what a fresh read finds after distrust().
  std::string bytes;
  Lsn previous;  // What the next record will name as the one before it.
  Lsn read_up_to;

  Lsn end() const { return kStart + bytes.size(); }
  char& at(Lsn lsn) { return bytes.at(lsn - kStart); }

  Lsn append(const MadeUpRecord& record) {
    if (bytes.size() % kPageBytes == 0) begin_page(0, 0);
    const std::string encoded = record.encode(previous);
    previous = end();
    for (Bytes left = encoded; !left.empty();) {
      if (bytes.size() % kPageBytes == 0) begin_page(kContinuesRecord, left.size());
      const Bytes piece = left.substr(0, kPageBytes - bytes.size() % kPageBytes);
      bytes += piece;
      left.remove_prefix(piece.size());
    }
    bytes.resize(align_up(bytes.size(), 8));
    return previous;
  }

  // As after a crash in which only the first page of a record that is longer than a page reached the disk.
  void append_cut_off(const MadeUpRecord& record) {
    const Lsn last_whole = previous;
    bytes.resize(align_up(append(record) - kStart, kPageBytes));
    previous = last_whole;
    begin_page(kAbandonsRecord, 0);
  }

  std::size_t read(Lsn from, std::span<char> into) override {
    read_up_to = std::max(read_up_to, from + into.size());
    return bytes.copy(into.data(), into.size(), from - kStart);
  }
  void distrust(Lsn /*at*/) override {
    if (!replacement.empty()) bytes = replacement;
  }
  std::string describe(Lsn lsn) const override { return identity.segment_name(1, lsn); }

 private:
  static constexpr std::uint16_t kContinuesRecord = 1;  // XLP_FIRST_IS_CONTRECORD
  static constexpr std::uint16_t kAbandonsRecord = 8;   // XLP_FIRST_IS_OVERWRITE_CONTRECORD

  // XLogPageHeaderData, or XLogLongPageHeaderData.
  void begin_page(std::uint16_t flags, std::size_t continued_bytes) {
    const bool begins_segment = bytes.size() % kSegmentBytes == 0;
    bytes += packed(std::uint16_t{0xD110}, flags, 1U, end().value, static_cast<std::uint32_t>(continued_bytes), 0U);
    if (begins_segment) bytes += packed(identity.system_id, std::uint32_t{kSegmentBytes}, std::uint32_t{kPageBytes});
  }
};

}  // namespace redogate::extract
