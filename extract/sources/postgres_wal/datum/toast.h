// Gives the content of variable-length values: plain, compressed, or stored out of line in a TOAST table.
#pragma once

#include <map>
#include <optional>

#include "common/base/bytes.h"
#include "extract/sources/postgres_wal/datum/tuple.h"
#include "extract/sources/postgres_wal/wal/ids.h"

namespace redogate::extract {

class Detoaster {
 public:
  // A row of a TOAST table. The server writes these just before the row that points to them.
  void add_chunk(Bytes tuple);
  void forget_chunks() {
    if (!values_.empty()) values_.clear();
  }

  // Nothing for a value out of line whose chunks are not here, because an update left it unchanged.
  // The result lives until the next call. Throws Malformed.
  std::optional<Bytes> content(Bytes varlena) {
    const auto first = static_cast<std::uint8_t>(varlena.front());
    const bool is_pointer = varlena_header::is_toast_pointer(first);
    if (varlena_header::is_one_byte(first) && !is_pointer) return varlena.substr(1);
    if (varlena_header::is_long_and_plain(first)) return varlena.substr(varlena_header::kLongBytes);
    if (is_pointer) return fetch(varlena);
    return expand(varlena.substr(varlena_header::kLongBytes));
  }

 private:
  struct Chunks {
    ByteBuffer bytes;
    std::int32_t count = 0;
  };

  std::optional<Bytes> fetch(Bytes pointer);
  Bytes expand(Bytes compressed);

  std::map<Oid, Chunks> values_;
  ByteBuffer expanded_;
};

}  // namespace redogate::extract
