#include "extract/sources/postgres_logical/schema/edits.h"

#include <algorithm>

#include "common/change/definition.h"

namespace redogate::extract::logical {
namespace {

// What is owed, and the remembered names of triggers.
bool is_own_note(Catalog catalog, std::uint64_t key) {
  return catalog == Catalog::kOwed || (catalog == Catalog::kTrigger && static_cast<Oid>(key) < kFirstUserOid);
}

}  // namespace

void put_in_order(Edits& edits) {
  std::ranges::stable_sort(edits, {}, [](const Edit& edit) {
    const bool holds_names = edit.catalog == Catalog::kNamespace || edit.catalog == Catalog::kRole;
    const std::uint64_t key = row_key(edit.catalog, edit.row);
    const auto age = edit.removed ? ~first_of_key(key) : first_of_key(key);
    return std::tuple{edit.removed ? (holds_names ? 3 : 1) : (holds_names ? 0 : 2), age, edit.catalog, key};
  });
}

Edits edits_between(const Dictionary& from, const Dictionary& to) {
  Edits edits;
  for (const Catalog catalog : kCatalogs) {
    for (const auto& [key, row] : from.rows(catalog)) {
      if (!to.find_row(catalog, key) && !is_own_note(catalog, key)) edits.push_back({catalog, row, true});
    }
    for (const auto& [key, row] : to.rows(catalog)) {
      if (from.find_row(catalog, key) != row && !is_own_note(catalog, key)) edits.push_back({catalog, row});
    }
  }
  put_in_order(edits);
  return edits;
}

void remove_rows_of(const Dictionary& dictionary, Oid object, Edits& edits) {
  for (const Catalog catalog : kCatalogs) {
    if (catalog == Catalog::kRole) continue;
    for (const Bytes row : dictionary.rows_of<Bytes>(object, catalog)) {
      if (!is_own_note(catalog, row_key(catalog, row))) edits.push_back({catalog, std::string{row}, true});
    }
  }
}

std::string catalog_row(Catalog catalog, const std::vector<Value>& fields) {
  const std::vector<CatalogField>& known = describe(catalog).fields();
  ByteBuffer row;
  for (std::size_t place = 0; place < fields.size(); ++place) {
    const bool is_body = place < known.size() && (known[place].name == "prosrc" || known[place].name == "prosqlbody");
    put_value(row, is_body && fields[place].present() ? Value::of(digest_of_body(fields[place].bytes)) : fields[place]);
  }
  return std::string{row.view()};
}

Bytes version_of_column(Bytes row) {
  ImageReader values{row};
  for (std::size_t left = describe(Catalog::kAttribute).fields().size(); left > 0; --left) values.next();
  return values.next().bytes;
}

std::string with_field(Catalog catalog, Bytes row, std::string_view name, Value value) {
  const std::vector<CatalogField>& fields = describe(catalog).fields();
  auto before = std::ranges::find(fields, name, &CatalogField::name) - fields.begin();
  ByteBuffer changed;
  ImageReader values{row};
  for (Value own = values.next(); own.known(); own = values.next()) put_value(changed, before-- == 0 ? value : own);
  return std::string{changed.view()};
}

}  // namespace redogate::extract::logical
