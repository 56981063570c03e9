// What differs in the WAL and in stored values between PostgreSQL's major versions.
#pragma once

#include <cstdint>
#include <string>

namespace redogate::extract {

struct WalVersion {
  int major;
  std::uint16_t page_magic;
  std::uint8_t image_pglz;  // Flags of a page image.
  std::uint8_t image_lz4;
  std::uint8_t image_zstd;
  std::uint8_t dropped_statistic_bytes;  // In commit and abort records.
  std::uint8_t drop_database_operation;
  bool jsonpath_has_bare_numbers;     // It prints 1.abs() and not (1).abs().
  std::string_view added_keywords{};  // Since 15, each between blanks: names that the server prints in quotes.
};

const WalVersion* find_wal_version(int major);  // Null if it is not supported.
std::string supported_versions();

}  // namespace redogate::extract
