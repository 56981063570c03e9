// The envelope of Redogate's small files and file headers: magic (8 bytes), version u32, body size u32, body, CRC u32.
#pragma once

#include <functional>
#include <string>

#include "common/base/byte_reader.h"
#include "common/base/file_system.h"

namespace redogate {

struct SealedFormat {
  std::string_view magic;  // Eight bytes.
  std::uint32_t version;   // The newest that this program knows.
  std::string_view name;   // For messages.
};

inline constexpr std::uint64_t kLargestSealedFile = 4 * kGiB - 1;

std::string seal(const SealedFormat& format, Bytes body);
bool is_whole_envelope(Bytes sealed);  // By its checksum.

// Takes one envelope from `reader` and returns its body. Throws Malformed if it is damaged, and an Error that
// names `file` if it is whole but of a newer version.
Bytes unseal(const SealedFormat& format, ByteReader& reader, const Path& file);

// Hands the body of a file that is one envelope to `parse`, which must take all of it. False if there is no such
// file. Damage, and a Malformed from `parse`, become an Error that names the file and gives `next_step`.
bool read_sealed_file(FileSystem& files, const Path& file, const SealedFormat& format, std::string_view next_step,
                      const std::function<void(ByteReader&)>& parse);
// The same for a content that `get` makes.
void parse_sealed(const Path& file, const SealedFormat& format, std::string_view next_step,
                  const std::function<std::string()>& get, const std::function<void(ByteReader&)>& parse);

}  // namespace redogate
