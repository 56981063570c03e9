#include "tests/fuzz/checksums.h"

#include "common/base/crc32c.h"
#include "common/trail/format.h"

namespace redogate::fuzz {

std::size_t mend_file_header(std::span<char> bytes, std::uint32_t& link) {
  constexpr std::size_t kBodyOffset = 16;
  if (bytes.size() < kBodyOffset) return bytes.size();
  const std::size_t body_end = kBodyOffset + load<std::uint32_t>(bytes.data() + kBodyOffset - 4);
  if (body_end + 4 > bytes.size()) return bytes.size();
  store(bytes.data() + body_end - 4, link);
  link = crc32c({bytes.data(), body_end});
  store(bytes.data() + body_end, link);
  return body_end + 4;
}

std::size_t mend_blocks(std::span<char> bytes, std::uint32_t& link) {
  constexpr std::size_t kHeaderBytes = trail::BlockHeader::kBytes;
  for (std::size_t at = 0; at + kHeaderBytes <= bytes.size();) {
    char* const header = bytes.data() + at;
    const Bytes payload = Bytes{bytes.data(), bytes.size()}.substr(at + kHeaderBytes, load<std::uint32_t>(header + 4));
    store(header + 8, crc32c(payload));
    store(header + 28, link);
    link = crc32c({header, 32});
    store(header + 32, link);
    at += kHeaderBytes + payload.size();
    if (load<std::uint8_t>(header) == static_cast<std::uint8_t>(trail::BlockKind::kEndOfFile)) return at;
  }
  return bytes.size();
}

}  // namespace redogate::fuzz
