#pragma once

#include <optional>

#include "common/base/byte_reader.h"
#include "extract/sources/postgres_wal/wal/record.h"

namespace redogate::extract {

// XLOG_CHECKPOINT_SHUTDOWN, which also ends the recovery after a crash. Only prepared transactions are open there.
struct ShutdownRecord {
  bool full_page_writes;   // CheckPoint.fullPageWrites
  std::uint64_t next_xid;  // CheckPoint.nextXid

  static std::optional<ShutdownRecord> in(const Record& record) {
    if (record.manager != ResourceManager::kXlog || record.operation() != 0) return std::nullopt;
    return ShutdownRecord{read_at<std::uint8_t>(record.main_data, 16, "full_page_writes") != 0,
                          read_at<std::uint64_t>(record.main_data, 24, "the next xid")};
  }
};

}  // namespace redogate::extract
