// Picks the kept fields out of a catalog's tuples. The catalogs describe themselves in pg_attribute, so this needs no
// knowledge of any version's layout.
#pragma once

#include <vector>

#include "extract/datum/toast.h"
#include "extract/dictionary/dictionary.h"

namespace redogate::extract {

class CatalogLayout {
 public:
  CatalogLayout(Catalog catalog, const Dictionary& dictionary);

  Bytes row_of(Bytes tuple);  // It lives until the next call. Both throw Malformed.

 private:
  struct Field {
    FieldForm form;
    std::size_t column;
    Oid type;
  };

  void put_field(const Field& field, Bytes stored);

  std::vector<Storage> columns_;
  std::vector<Field> fields_;
  std::vector<Bytes> stored_;
  Detoaster toast_;
  ByteBuffer row_;
};

}  // namespace redogate::extract
