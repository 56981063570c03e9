#include "common/base/crc32c.h"

#include <isa-l/crc.h>

#include <algorithm>

namespace redogate {
namespace {

#ifdef __x86_64__
// ISA-L is made for long buffers. For a log record it spends more on setting out than on the bytes.
constexpr std::size_t kLongestShortRun = 256;
const bool kHasCrcInstruction = (__builtin_cpu_init(), __builtin_cpu_supports("sse4.2"));

// The bytes that do not fill a word go first, as a word that begins with zeros: those leave a state of 0 as it is, and
// the real state is added to the bytes instead. So there is no loop of unforeseeable length over single bytes.
[[gnu::target("sse4.2")]] inline std::uint32_t of_short_run(Bytes bytes, std::uint32_t state) {
  const std::size_t odd_bits = bytes.size() % 8 * 8;
  const std::uint64_t first = (load<std::uint64_t>(bytes.data()) ^ state) << 8 << (56 - odd_bits);
  std::uint64_t wide = __builtin_ia32_crc32di(0, first) ^ std::uint64_t{state} >> odd_bits;
  for (std::size_t at = bytes.size() % 8; at < bytes.size(); at += 8)
    wide = __builtin_ia32_crc32di(wide, load<std::uint64_t>(bytes.data() + at));
  return static_cast<std::uint32_t>(wide);
}

[[gnu::target("sse4.2")]] std::uint32_t of_short_runs(Bytes first, Bytes second) {
  return ~of_short_run(second, of_short_run(first, ~0U));
}

bool is_short_run(Bytes bytes) { return bytes.size() >= 8 && bytes.size() <= kLongestShortRun; }

// ISA-L 2.30 returns from its AVX-512 code with the upper halves of the vector registers in use. Until they are
// cleared, an Intel processor stalls at each switch between SSE and AVX, as in every memcpy.
const bool kHasAvx = (__builtin_cpu_init(), __builtin_cpu_supports("avx"));
[[gnu::target("avx")]] void clear_upper_halves() { __builtin_ia32_vzeroupper(); }
#endif

}  // namespace

std::uint32_t crc32c(Bytes bytes, std::uint32_t so_far) {
  std::uint32_t state = ~so_far;
#ifdef __x86_64__
  if (is_short_run(bytes) && kHasCrcInstruction) return ~of_short_run(bytes, state);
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

std::uint32_t crc32c_of_both(Bytes first, Bytes second) {
#ifdef __x86_64__
  if (is_short_run(first) && is_short_run(second) && kHasCrcInstruction) return of_short_runs(first, second);
#endif
  return crc32c(second, crc32c(first));
}

}  // namespace redogate
