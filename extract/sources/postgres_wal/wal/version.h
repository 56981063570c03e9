// What differs in the WAL and in stored values between PostgreSQL's major versions.
#pragma once

#include <cstdint>
#include <string>

namespace redogate::extract {

struct WalVersion {
  int major;
  std::uint16_t page_magic;              // XLOG_PAGE_MAGIC
  std::uint8_t image_pglz;               // BKPIMAGE_COMPRESS_PGLZ; in version 14, BKPIMAGE_IS_COMPRESSED.
  std::uint8_t image_lz4;                // BKPIMAGE_COMPRESS_LZ4
  std::uint8_t image_zstd;               // BKPIMAGE_COMPRESS_ZSTD
  std::uint8_t dropped_statistic_bytes;  // The size of xl_xact_stats_item.
  std::uint8_t drop_database_operation;  // XLOG_DBASE_DROP
  bool prunes_with_flags;                // xl_heap_prune has flags, and stands for vacuuming and freezing too.
  bool jsonpath_has_bare_numbers;        // It prints 1.abs() and not (1).abs().
  std::string_view added_keywords{};     // Words that the server quotes and version 15 does not, between blanks.
};

const WalVersion* find_wal_version(int major);  // Null if it is not supported.
std::string supported_versions();

}  // namespace redogate::extract
