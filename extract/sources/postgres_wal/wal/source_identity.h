#pragma once

#include <string>

#include "common/change/position.h"
#include "extract/sources/postgres_wal/wal/ids.h"
#include "extract/sources/postgres_wal/wal/version.h"

namespace redogate::extract {

// The cluster and database that an extract was added to. None of it ever changes.
struct SourceIdentity {
  std::uint64_t system_id = 0;
  int major_version = 0;
  std::uint64_t segment_bytes = 0;
  DatabaseId database;
  std::string database_name;  // As it was then.

  const WalVersion& wal_version() const;
  Lsn segment_start(Lsn at) const { return {at.value - at.value % segment_bytes}; }
  std::string segment_name(std::uint32_t timeline, Lsn at) const;
};

}  // namespace redogate::extract
