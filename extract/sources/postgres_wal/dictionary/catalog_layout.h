// Picks the kept fields out of a catalog's tuples. The catalogs describe themselves in pg_attribute, so this needs no
// knowledge of any version's layout.
#pragma once

#include <vector>

#include "common/change/xid.h"
#include "extract/sources/postgres_wal/datum/toast.h"
#include "extract/sources/postgres_wal/dictionary/dictionary.h"

namespace redogate::extract {

class CatalogLayout {
 public:
  CatalogLayout(Catalog catalog, const Dictionary& dictionary);

  Bytes row_of(Bytes tuple, Xid writer = Xid::kNone);  // It lives until the next call. Both throw Malformed.

 private:
  struct Field {
    std::size_t column;
    Oid type;
    CatalogField kept;
  };

  void put_fixed(Oid type, Bytes stored);
  void put_variable(const Field& field, std::optional<Bytes> content);

  std::shared_ptr<const Transcoder> transcoder_;
  bool is_shared_;                // All databases share the catalog, so a name in it may be in another one's encoding.
  std::vector<Storage> columns_;  // Up to the last that is kept.
  std::vector<Field> fields_;
  std::vector<Bytes> stored_;
  Detoaster toast_;
  ByteBuffer row_;
};

}  // namespace redogate::extract
