// Tells who inserts into an extension's configuration table, in a transaction that creates or updates the extension.
//
// The log shows where the extension's script begins, but not where it ends, and a user may add rows right after it.
// So such a row is sent as one that the target may have already. Only PostGIS's last row is known.
#pragma once

#include <set>

#include "extract/sources/postgres_wal/dictionary/relations.h"

namespace redogate::extract {

class ExtensionScripts {
 public:
  enum class Author : std::uint8_t { kUser, kScript, kEither };

  explicit ExtensionScripts(const Dictionary& dictionary) : dictionary_{dictionary} {}

  void begin_transaction();
  void note_extension(Bytes row);  // Of pg_extension, before it is put into the dictionary.
  Author author_of_insert(const Relation& relation, Bytes image) {
    return begun_.empty() ? Author::kUser : look_closer(relation, image);
  }

 private:
  Author look_closer(const Relation& relation, Bytes image);

  const Dictionary& dictionary_;
  std::set<Oid> begun_;  // The extensions whose scripts may be running.
  Oid new_postgis_ = 0;
};

}  // namespace redogate::extract
