#include "extract/sources/postgres_wal/wal/source_identity.h"

#include <fmt/core.h>

#include "common/base/error.h"

namespace redogate::extract {

const WalVersion& SourceIdentity::wal_version() const {
  if (const WalVersion* version = find_wal_version(major_version)) return *version;
  throw Error{Code::kSourceUnfit,
              fmt::format("the source is PostgreSQL {}, and this version of Redogate reads the WAL of {}",
                          major_version, supported_versions()),
              "Use a supported server."};
}

std::string SourceIdentity::segment_name(std::uint32_t timeline, Lsn at) const {
  return fmt::format("{:08X}{:08X}{:08X}", timeline, at.value >> 32, (at.value & 0xFFFF'FFFF) / segment_bytes);
}

}  // namespace redogate::extract
