// The committed rows of the catalogs. It changes only as a committed transaction is replayed, so each row change is
// decoded with the columns that it was written with, and needs no rules of visibility.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <unordered_map>

#include "common/base/byte_reader.h"
#include "common/change/position.h"
#include "common/change/table_definition.h"
#include "extract/dictionary/catalogs.h"
#include "extract/wal/version.h"

namespace redogate::extract {

class Dictionary {
 public:
  Dictionary() = default;
  Dictionary(const WalVersion& server, std::string encoding) : server_{&server}, encoding_{std::move(encoding)} {}

  const WalVersion& server() const { return *server_; }
  const std::string& encoding() const { return encoding_; }  // Of the database. Names in here are UTF-8 all the same.

  void put(Catalog catalog, Bytes row);  // Replaces the row with the same key.
  void remove(Catalog catalog, Bytes row);
  bool is_changed_by(Catalog catalog, Bytes row) const;  // It has another row with that key.

  // The latest changes can be undone, for a failover to a standby that never had them.
  void begin_commit(Lsn at) { commit_ = at; }
  bool undo_since(Lsn fork);  // False, with nothing undone, if it does not remember that far back.

  std::uint64_t version() const { return version_; }  // Grows with each change.

  // The rows' views live until the next change.
  std::optional<ClassRow> find_class(Oid oid) const;
  std::optional<Oid> class_in_file(FileId file) const;
  std::optional<Oid> owner_of_toast_table(Oid toast_table) const;
  std::vector<ClassRow> classes() const;
  std::vector<AttributeRow> columns_of(Oid table) const;  // In order, dropped ones included.
  std::vector<IndexRow> indexes_of(Oid table) const;
  std::vector<InheritsRow> parents_of(Oid table) const;
  TableName name_of(const ClassRow& table) const;
  TypeRow type(Oid oid) const;
  std::vector<EnumRow> labels_of(Oid type) const;
  Oid bound_type_of(Oid range_or_multirange) const;

  void save(ByteBuffer& out) const;
  static Dictionary load(ByteReader& reader);  // Throws Malformed.

 private:
  using Rows = std::map<std::uint64_t, std::string>;

  struct Undo {
    Lsn commit;
    Catalog catalog;
    bool was_absent;  // Then `row` is the one that was put; else the one from before.
    std::string row;
  };

  void remember(Undo undo);
  void insert(Catalog catalog, Bytes row);
  void erase(Catalog catalog, Bytes row);
  const Rows& rows(Catalog catalog) const { return rows_[static_cast<std::size_t>(catalog)]; }
  Rows& rows(Catalog catalog) { return rows_[static_cast<std::size_t>(catalog)]; }
  template <typename Row>
  std::vector<Row> rows_of(Catalog catalog, Oid table) const;
  Bytes row_in(Catalog catalog, Oid oid) const;

  const WalVersion* server_ = nullptr;
  std::string encoding_;
  std::array<Rows, kCatalogs.size()> rows_;
  std::unordered_map<FileId, Oid> classes_by_file_;
  std::unordered_map<Oid, Oid> toast_owners_;
  std::uint64_t version_ = 0;
  Lsn commit_;
  std::deque<Undo> undo_;
  Lsn forgotten_through_;
};

}  // namespace redogate::extract
