#include "extract/sources/postgres_wal/wal/version.h"

#include <array>
#include <vector>

#include "common/base/text.h"

namespace redogate::extract {
namespace {

constexpr WalVersion kVersion14{.major = 14,
                                .page_magic = 0xD10D,
                                .image_pglz = 0x02,
                                .image_lz4 = 0,
                                .image_zstd = 0,
                                .dropped_statistic_bytes = 0,
                                .drop_database_operation = 0x10,
                                .prunes_with_flags = false,
                                .jsonpath_has_bare_numbers = true};

// Each version is the one before it, but for what changed.
constexpr WalVersion next(WalVersion version, std::uint16_t page_magic) {
  ++version.major;
  version.page_magic = page_magic;
  switch (version.major) {
    case 15:
      version.image_pglz = 0x04;
      version.image_lz4 = 0x08;
      version.image_zstd = 0x10;
      version.dropped_statistic_bytes = 12;
      version.drop_database_operation = 0x20;
      version.jsonpath_has_bare_numbers = false;
      break;
    case 16: version.added_keywords = " json_array json_arrayagg json_object json_objectagg system_user "; break;
    case 17:
      version.prunes_with_flags = true;
      version.added_keywords =
          " json json_array json_arrayagg json_exists json_object json_objectagg json_query json_scalar "
          "json_serialize json_table json_value merge_action system_user ";
      break;
    case 18: version.dropped_statistic_bytes = 16; break;
    default: break;
  }
  return version;
}

constexpr WalVersion kVersion15 = next(kVersion14, 0xD110);
constexpr WalVersion kVersion16 = next(kVersion15, 0xD113);
constexpr WalVersion kVersion17 = next(kVersion16, 0xD116);
constexpr WalVersion kVersion18 = next(kVersion17, 0xD118);
constexpr std::array kVersions{kVersion14, kVersion15, kVersion16, kVersion17, kVersion18};

}  // namespace

const WalVersion* find_wal_version(int major) {
  for (const WalVersion& version : kVersions) {
    if (version.major == major) return &version;
  }
  return nullptr;
}

std::string supported_versions() {
  std::vector<std::string> majors;
  majors.reserve(kVersions.size());
  for (const WalVersion& version : kVersions) majors.push_back(std::to_string(version.major));
  return join(majors, ", ");
}

}  // namespace redogate::extract
