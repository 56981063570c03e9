#include "extract/sources/postgres_wal/dictionary/extensions.h"

#include <algorithm>
#include <array>

#include "extract/sources/postgres_wal/dictionary/field_reader.h"

namespace redogate::extract {
namespace {

struct WorkSchema {
  std::string_view extension;
  std::string_view schema;
};

// By name, since the schemas of other extensions, such as tiger_data, hold users' tables.
constexpr std::array kWorkSchemas{WorkSchema{"pg_repack", "repack"}};

}  // namespace

std::optional<Oid> extension_of_table(const Dictionary& dictionary, Oid table) {
  for (const DependencyRow& dependency : dictionary.rows_of<DependencyRow>(table)) {
    if (dependency.kind == deptype::kExtension && dependency.catalog == describe(Catalog::kClass).oid)
      return dependency.referenced;
  }
  return std::nullopt;
}

bool is_private_to_extension(const Dictionary& dictionary, Oid table) {
  const auto row = dictionary.find_row(Catalog::kExtension, row_key(extension_of_table(dictionary, table).value_or(0)));
  if (!row) return false;
  FieldReader fields{*row};
  if (table < fields.oid()) return false;  // It is older than the extension, so a user made it and added it.
  fields.text();
  const bool is_from_0_1 = fields.oid() == 0;  // Its dictionary did not list the configuration tables.
  return !is_from_0_1 && std::ranges::count(fields.numbers<Oid>(), table) == 0;
}

bool is_work_schema(const Dictionary& dictionary, std::string_view schema) {
  if (schema.starts_with(kDdlTriggerPrefix)) return true;
  const auto known = std::ranges::find(kWorkSchemas, schema, &WorkSchema::schema);
  return known != kWorkSchemas.end() && std::ranges::any_of(dictionary.rows(Catalog::kExtension), [&](const auto& row) {
           return NamedRow{row.second}.name == known->extension;
         });
}

}  // namespace redogate::extract
