#include "common/postgres/server_routines.h"

// These headers redefine printf and more, so they come last and stay in this file.
extern "C" {
#include <postgres_fe.h>

#include <common/keywords.h>
#include <common/pg_lzcompress.h>
}

namespace redogate {

bool is_reserved_word(const std::string& name) {
  const int keyword = ScanKeywordLookup(name.c_str(), &ScanKeywords);
  return keyword >= 0 && ScanKeywordCategories[keyword] != UNRESERVED_KEYWORD;
}

bool expand_pglz(Bytes compressed, std::span<char> into) {
  if (compressed.size() > kGiB || into.size() > kGiB) return false;
  const auto size = static_cast<int32>(into.size());
  return pglz_decompress(compressed.data(), static_cast<int32>(compressed.size()), into.data(), size, true) == size;
}

}  // namespace redogate
