#include "common/base/crc32c.h"

#include <isa-l/crc.h>

#include <algorithm>

namespace redogate {
namespace {

#ifdef __x86_64__
// ISA-L is made for long buffers. For a log record it spends more on setting out than on the bytes.
constexpr std::size_t kLongestShortRun = 256;
const bool kHasCrcInstruction = (__builtin_cpu_init(), __builtin_cpu_supports("sse4.2"));

[[gnu::target("sse4.2")]] std::uint32_t of_short_run(Bytes bytes, std::uint32_t state) {
  std::uint64_t wide = state;
  for (; bytes.size() >= 8; bytes.remove_prefix(8))
    wide = __builtin_ia32_crc32di(wide, load<std::uint64_t>(bytes.data()));
  state = static_cast<std::uint32_t>(wide);
  if (bytes.size() >= 4) {
    state = __builtin_ia32_crc32si(state, load<std::uint32_t>(bytes.data()));
    bytes.remove_prefix(4);
  }
  for (const char byte : bytes) state = __builtin_ia32_crc32qi(state, static_cast<std::uint8_t>(byte));
  return state;
}

// ISA-L 2.30 returns from its AVX-512 code with the upper halves of the vector registers in use. Until they are
// cleared, an Intel processor stalls at each switch between SSE and AVX, as in every memcpy.
const bool kHasAvx = (__builtin_cpu_init(), __builtin_cpu_supports("avx"));
[[gnu::target("avx")]] void clear_upper_halves() { __builtin_ia32_vzeroupper(); }
#endif

}  // namespace

std::uint32_t crc32c(Bytes bytes, std::uint32_t so_far) {
  std::uint32_t state = ~so_far;
#ifdef __x86_64__
  if (bytes.size() <= kLongestShortRun && kHasCrcInstruction) return ~of_short_run(bytes, state);
#endif
  while (!bytes.empty()) {
    const std::size_t size = std::min(bytes.size(), kGiB);  // ISA-L takes an int, and only reads through the pointer.
    auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
    state = crc32_iscsi(data, static_cast<int>(size), state);
    bytes.remove_prefix(size);
  }
#ifdef __x86_64__
  if (kHasAvx) clear_upper_halves();
#endif
  return ~state;
}

}  // namespace redogate
