// Catalog rows that a test writes itself, under PostgreSQL's names for their columns.
#pragma once

#include <map>
#include <string>

#include "common/change/row_image.h"
#include "extract/sources/postgres_wal/dictionary/dictionary.h"

namespace redogate::extract {

struct MadeUpField {
  MadeUpField(const char* text) : bytes{text} {}
  MadeUpField(std::string text) : bytes{std::move(text)} {}
  template <std::integral Number>
  MadeUpField(Number number) {
    ByteBuffer wire;
    wire.put_big_endian(static_cast<std::uint64_t>(number));
    bytes = wire.view();
  }

  std::string bytes;
};

// A column that is not given is NULL, which reads as 0 or as empty.
struct MadeUpRow {
  Catalog catalog;
  std::map<std::string, MadeUpField, std::less<>> fields;

  MadeUpRow with(const std::string& column, MadeUpField value) const {
    MadeUpRow changed = *this;
    changed.fields.insert_or_assign(column, std::move(value));
    return changed;
  }

  std::string image() const {
    ByteBuffer row;
    std::size_t used = 0;
    for (const CatalogField& column : describe(catalog).fields()) {
      const auto given = fields.find(column.name);
      put_value(row, given == fields.end() ? Value{ValueState::kNull} : Value::of(given->second.bytes));
      used += fields.count(column.name);
    }
    if (used != fields.size()) throw std::logic_error{"the dictionary keeps no such column"};
    return std::string{row.view()};
  }
};

inline constexpr Oid kPublicSchema = 2200;
inline constexpr Oid kInt4Type = 23;
inline constexpr Oid kOidType = 26;
inline constexpr Oid kFloat4Type = 700;

inline MadeUpRow pg_namespace(Oid oid, const char* name) {
  return {Catalog::kNamespace, {{"oid", oid}, {"nspname", name}}};
}

// An ordinary table in the schema public, whose file is named by its OID.
inline MadeUpRow pg_class(Oid oid, const char* name) {
  return {Catalog::kClass,
          {{"oid", oid},
           {"relname", name},
           {"relnamespace", kPublicSchema},
           {"relfilenode", oid},
           {"relam", 2},
           {"relkind", "r"},
           {"relpersistence", "p"},
           {"relreplident", "d"}}};
}

// Of a type that takes four bytes.
inline MadeUpRow pg_attribute(Oid table, int number, std::string name, Oid type = kInt4Type) {
  return {Catalog::kAttribute,
          {{"attrelid", table},
           {"attnum", number},
           {"attname", std::move(name)},
           {"atttypid", type},
           {"atttypmod", -1},
           {"attlen", 4},
           {"attalign", "i"},
           {"attislocal", true}}};
}

inline MadeUpRow pg_type(Oid oid, const char* name) {
  return {Catalog::kType,
          {{"oid", oid},
           {"typname", name},
           {"typnamespace", kSystemSchema},
           {"typtype", "b"},
           {"typlen", 4},
           {"typalign", "i"}}};
}

inline void put_row(Dictionary& dictionary, const MadeUpRow& row) { dictionary.put(row.catalog, row.image()); }

// Of a PostgreSQL 15 database that has two schemas, two types and no tables.
inline Dictionary small_dictionary() {
  Dictionary dictionary{*find_wal_version(15), "UTF8"};
  for (const MadeUpRow& row : {pg_namespace(kSystemSchema, "pg_catalog"), pg_namespace(kPublicSchema, "public"),
                               pg_type(kInt4Type, "int4"), pg_type(kFloat4Type, "float4")})
    put_row(dictionary, row);
  return dictionary;
}

}  // namespace redogate::extract
