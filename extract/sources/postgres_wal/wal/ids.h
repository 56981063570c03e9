// How the WAL names transactions, files and databases.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>

#include "common/base/bytes.h"
#include "common/change/xid.h"
#include "common/postgres/lsn_arithmetic.h"

namespace redogate::extract {

using Oid = std::uint32_t;

inline constexpr Oid kFirstUserOid = 16384;      // FirstNormalObjectId
inline constexpr std::size_t kPageBytes = 8192;  // XLOG_BLCKSZ and BLCKSZ

// TransactionIdPrecedes. Right for xids less than 2^31 apart, which the server sees to.
constexpr bool precedes(Xid a, Xid b) {
  return static_cast<std::int32_t>(static_cast<std::uint32_t>(a) - static_cast<std::uint32_t>(b)) < 0;
}
// The FullTransactionId that ends in `xid` and is closest to `near`.
constexpr std::uint64_t widen(Xid xid, std::uint64_t near) {
  const auto distance = static_cast<std::int32_t>(static_cast<std::uint32_t>(xid) - static_cast<std::uint32_t>(near));
  return near + static_cast<std::uint64_t>(std::int64_t{distance});
}

// A table's storage as records name it: RelFileLocator, which was RelFileNode up to version 15.
struct FileLocator {
  static constexpr std::size_t kBytes = 3 * sizeof(Oid);
  static FileLocator load_from(const char* bytes) {
    return {load<Oid>(bytes), load<Oid>(bytes + sizeof(Oid)), load<Oid>(bytes + 2 * sizeof(Oid))};
  }

  Oid tablespace = 0;
  Oid database = 0;
  Oid filenode = 0;
};

// The same within one database, as pg_class names it: tablespace 0 is the database's default.
enum class FileId : std::uint64_t {};

constexpr FileId file_id(Oid tablespace, Oid filenode) { return FileId{std::uint64_t{tablespace} << 32 | filenode}; }
constexpr Oid filenode_of(FileId file) { return static_cast<Oid>(file); }

struct PageId {
  FileId file;
  std::uint32_t number;

  friend auto operator<=>(const PageId&, const PageId&) = default;
};

struct DatabaseId {
  Oid oid = 0;
  Oid default_tablespace = 0;

  constexpr bool holds(const FileLocator& file) const { return file.database == oid; }
  constexpr bool sees(const FileLocator& file) const { return holds(file) || file.database == 0; }  // Or a shared one.
  constexpr FileId id_of(const FileLocator& file) const {
    return file_id(file.tablespace == default_tablespace ? 0 : file.tablespace, file.filenode);
  }
};

}  // namespace redogate::extract
