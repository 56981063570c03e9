#include "extract/wal/version.h"

#include <array>
#include <vector>

#include "common/base/text.h"

namespace redogate::extract {
namespace {

constexpr std::array kVersions{
    WalVersion{.major = 15,
               .page_magic = 0xD110,
               .image_pglz = 0x04,
               .image_lz4 = 0x08,
               .image_zstd = 0x10,
               .dropped_statistic_bytes = 12,
               .drop_database_operation = 0x20},
};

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
