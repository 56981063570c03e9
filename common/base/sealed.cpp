#include "common/base/sealed.h"

#include <fmt/core.h>

#include <algorithm>
#include "common/base/crc32c.h"
#include "common/base/error.h"

namespace redogate {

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

bool is_whole_envelope(Bytes sealed) {
  const std::size_t covered = sealed.size() - std::min(sealed.size(), sizeof(std::uint32_t));
  return covered > 0 && load<std::uint32_t>(sealed.data() + covered) == crc32c(sealed.substr(0, covered));
}

bool read_sealed_file(FileSystem& files, const Path& file, const SealedFormat& format, std::string_view next_step,
                      const std::function<void(ByteReader&)>& parse) {
  auto content = files.read_whole(file, kLargestSealedFile);
  if (content) parse_sealed(file, format, next_step, [&] { return std::move(*content); }, parse);
  return content.has_value();
}

void parse_sealed(const Path& file, const SealedFormat& format, std::string_view next_step,
                  const std::function<std::string()>& get, const std::function<void(ByteReader&)>& parse) {
  try {
    const std::string content = get();
    ByteReader envelope{content};
    ByteReader body{unseal(format, envelope, file)};
    envelope.expect_end("the checksum");
    parse(body);
    body.expect_end("the last field");
  } catch (const Malformed& malformed) {
    throw Error{Code::kCheckpointDamaged,
                fmt::format("{} {} is damaged: {}", format.name, file.string(), malformed.what()), next_step};
  }
}

}  // namespace redogate
