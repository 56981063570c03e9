// What a file in an archive is, by the name that its tool gave it.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace redogate::extract {

// What archivers add to a file's name. Its first bytes, not this, say how it is compressed.
inline constexpr std::array<std::string_view, 6> kLogFileSuffixes{"", ".gz", ".lz4", ".zst", ".zstd", ".bz2"};
inline constexpr std::string_view kPartialSuffix = ".partial";  // After any of those.
inline constexpr std::size_t kSegmentNameLength = 24;           // XLOG_FNAME_LEN
inline constexpr std::size_t kSegmentFolderLength = 16;         // The part that 4 GB of segments have in common.

struct ArchivedName {
  enum class Kind : std::uint8_t {
    kSegment,
    kPartial,         // A segment that pg_receivewal is still filling.
    kHistory,         // Of a timeline.
    kSegmentFolder,   // As pgBackRest and Barman make them.
    kStrangeSegment,  // With a suffix that we do not know.
    kHousekeeping,    // A tool's own records, and files that are on their way.
    kOther,
  };

  explicit ArchivedName(std::string_view name);

  Kind kind = Kind::kOther;
  std::string_view servers_name;  // The part that PostgreSQL chose.
  std::uint32_t timeline = 0;
  bool has_checksum = false;  // pgBackRest adds the content's SHA-1, so the name cannot be guessed.
};

}  // namespace redogate::extract
