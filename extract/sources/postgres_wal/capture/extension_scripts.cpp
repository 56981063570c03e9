#include "extract/sources/postgres_wal/capture/extension_scripts.h"

#include "extract/sources/postgres_wal/dictionary/extensions.h"
#include "extract/sources/postgres_wal/dictionary/field_reader.h"

namespace redogate::extract {

void ExtensionScripts::begin_transaction() {
  begun_.clear();
  new_postgis_ = 0;
}

void ExtensionScripts::note_extension(Bytes row) {
  const NamedRow extension{row};
  begun_.insert(extension.oid);
  if (extension.name == "postgis" && !dictionary_.find_row(Catalog::kExtension, row_key(extension.oid)))
    new_postgis_ = extension.oid;
}

ExtensionScripts::Author ExtensionScripts::look_closer(const Relation& relation, Bytes image) {
  constexpr std::int32_t kLastReferenceSystem = 900913;
  const Oid extension = extension_of_table(dictionary_, relation.table).value_or(0);
  if (!begun_.contains(extension)) return Author::kUser;
  if (extension != new_postgis_) return Author::kEither;
  if (FieldReader{image}.number<std::int32_t>() == kLastReferenceSystem) new_postgis_ = 0;
  return Author::kScript;
}

}  // namespace redogate::extract
