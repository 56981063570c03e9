// Reads schema objects from the dictionary, as it stands at each call.
#pragma once

#include "extract/sources/postgres_wal/ddl/model.h"
#include "extract/sources/postgres_wal/dictionary/relations.h"
#include "extract/sources/postgres_wal/dictionary/sql_writer.h"

namespace redogate::extract {

// A column of a captured table whose values have a certain type, or contain it.
struct TypeUse {
  Oid table;
  std::int16_t column;
  bool nested;
};

// All throw Malformed.
class ObjectReader {
 public:
  // `can_be_had` says whether a target can have a user's function or operator class, for a table that names it.
  ObjectReader(const Dictionary& dictionary, const Relations& relations, std::function<bool(Catalog, Oid)> can_be_had)
      : dictionary_{dictionary}, relations_{relations}, can_be_had_{std::move(can_be_had)} {}

  // Nothing if there is none, or it is temporary or the system's.
  std::optional<Object> read(ObjectKey key) const;
  Oid extension_of(ObjectKey key) const;  // 0 unless it is a member of one.
  std::vector<TypeUse> uses_of(Oid type) const;

  const Dictionary& dictionary() const { return dictionary_; }
  const Relations& relations() const { return relations_; }

 private:
  std::optional<Object> read_class(const ClassRow& row) const;
  std::optional<Object> read_type(const TypeRow& row) const;
  void read_view(const ClassRow& row, Object& view) const;
  template <typename Make>
  Derived derive_with_users_code(SqlWriter& writer, Make make) const;
  void read_table(const ClassRow& row, Object& table) const;
  void read_sequence(const ClassRow& row, Object& sequence) const;
  void read_columns(SqlWriter& writer, const ColumnChoice& choice, Object& object) const;
  std::size_t depth_of(Oid table) const;

  const Dictionary& dictionary_;
  const Relations& relations_;
  std::function<bool(Catalog, Oid)> can_be_had_;
};

}  // namespace redogate::extract
