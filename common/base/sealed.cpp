#include "common/base/sealed.h"

#include <fmt/core.h>

#include "common/base/crc32c.h"
#include "common/base/error.h"

namespace redogate {
namespace {

constexpr std::uint64_t kLargestSealedFile = 4 * kGiB - 1;

}  // namespace

std::string seal(const SealedFormat& format, Bytes body) {
  invariant(body.size() < kLargestSealedFile, "a sealed body fits its size field");
  ByteBuffer out;
  out.append(format.magic);
  out.put(format.version);
  out.put(static_cast<std::uint32_t>(body.size()));
  out.append(body);
  out.put(crc32c(out.view()));
  return std::string{out.view()};
}

Bytes unseal(const SealedFormat& format, ByteReader& reader, const Path& file) {
  const Bytes start = reader.rest();
  if (reader.take(format.magic.size(), "the magic number") != format.magic) {
    throw Malformed{fmt::format("it does not begin as a Redogate {} does", format.name)};
  }
  const auto version = reader.read<std::uint32_t>("the format version");
  const Bytes body = reader.take(reader.read<std::uint32_t>("the size"), "the content");
  const Bytes covered = start.substr(0, start.size() - reader.rest().size());
  if (reader.read<std::uint32_t>("the checksum") != crc32c(covered)) throw Malformed{"its checksum is wrong"};
  if (version > format.version) {
    throw Error{Code::kNewerFormat,
                fmt::format("{} {} has format version {}, and this program reads up to {}", format.name, file.string(),
                            version, format.version),
                "Use the Redogate release that wrote it, or a later one."};
  }
  return body;
}

bool read_sealed_file(FileSystem& files, const Path& file, const SealedFormat& format, std::string_view next_step,
                      const std::function<void(ByteReader&)>& parse) {
  const auto content = files.read_whole(file, kLargestSealedFile);
  if (!content) return false;
  try {
    ByteReader envelope{*content};
    ByteReader body{unseal(format, envelope, file)};
    envelope.expect_end("the checksum");
    parse(body);
    body.expect_end("the last field");
  } catch (const Malformed& malformed) {
    throw Error{Code::kCheckpointDamaged,
                fmt::format("{} {} is damaged: {}", format.name, file.string(), malformed.what()), next_step};
  }
  return true;
}

}  // namespace redogate
