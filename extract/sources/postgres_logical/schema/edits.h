// Changes to a dictionary, which stand in for those that the WAL would have shown.
#pragma once

#include "extract/sources/postgres_wal/dictionary/dictionary.h"

namespace redogate::extract::logical {

struct Edit {
  Catalog catalog;
  std::string row;
  bool removed = false;
};
using Edits = std::vector<Edit>;

// Close to the order in which the server would have made them: what is older is made first, and goes last.
void put_in_order(Edits& edits);
Edits edits_between(const Dictionary& from, const Dictionary& to);  // In that order.
void remove_rows_of(const Dictionary& dictionary, Oid object, Edits& edits);

// A row as a query gives its fields. A column's has one more at its end: the transaction that wrote it.
std::string catalog_row(Catalog catalog, const std::vector<Value>& fields);
Bytes version_of_column(Bytes row);
std::string with_field(Catalog catalog, Bytes row, std::string_view name, Value value);

}  // namespace redogate::extract::logical
