// The committed rows of the catalogs. It changes only as a committed transaction is replayed, so each row change is
// decoded with the columns that it was written with, and needs no rules of visibility.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "common/change/position.h"
#include "common/change/table_definition.h"
#include "extract/sources/postgres_wal/datum/transcoder.h"
#include "extract/sources/postgres_wal/dictionary/catalog_rows.h"
#include "extract/sources/postgres_wal/wal/version.h"

namespace redogate::extract {

class Dictionary {
 public:
  using Rows = std::map<std::uint64_t, std::string>;

  Dictionary(const WalVersion& server, std::string encoding);

  const WalVersion& server() const { return *server_; }
  // For the database's text; null if it needs none. The names in here are converted already.
  const std::shared_ptr<const Transcoder>& transcoder() const { return transcoder_; }

  void put(Catalog catalog, Bytes row);  // Replaces the row with the same key.
  void remove(Catalog catalog, Bytes row);
  bool is_changed_by(Catalog catalog, Bytes row) const;  // It has another row with that key.
  // For a look at an earlier state: a second call puts everything back.
  void exchange(Catalog catalog, std::uint64_t key, std::optional<std::string>& row);

  // The latest changes can be undone, for a failover to a standby that never had them.
  void begin_commit(Lsn at) { commit_ = at; }
  bool undo_since(Lsn fork);  // False, with nothing undone, if it does not remember that far back.

  std::vector<Bytes> recent_rows(Catalog catalog) const;  // Those that it has for that, which may be gone.

  const std::string& encoding() const { return encoding_; }
  std::uint64_t version() const { return version_; }  // Grows with each change.

  // The rows' views live until the next change.
  const Rows& rows(Catalog catalog) const { return rows_[static_cast<std::size_t>(catalog)]; }
  std::optional<Bytes> find_row(Catalog catalog, std::uint64_t key) const;
  Bytes row_in(Catalog catalog, Oid oid) const;  // Throws Malformed if there is none.
  template <typename Row>
  std::optional<Row> find(Oid oid) const {
    const auto row = find_row(Row::kCatalog, row_key(oid));
    return row ? std::optional{Row{*row}} : std::nullopt;
  }
  // Those whose key begins with `first`.
  template <typename Row>
  std::vector<Row> rows_of(Oid first, Catalog catalog = Row::kCatalog) const {
    std::vector<Row> found;
    const auto end = rows(catalog).upper_bound(row_key(first, UINT32_MAX));
    for (auto row = rows(catalog).lower_bound(row_key(first)); row != end; ++row) found.emplace_back(row->second);
    return found;
  }
  // The beginnings of the keys that end with `second`: a table's children or dependents, an index's table.
  std::vector<Oid> referring_to(Catalog catalog, Oid second) const;

  std::optional<ClassRow> find_class(Oid oid) const { return find<ClassRow>(oid); }
  std::optional<Oid> class_in_file(FileId file) const;  // A logged table or sequence.
  std::optional<Oid> owner_of_toast_table(Oid toast_table) const;
  std::optional<DependencyRow> owner_of_sequence(Oid sequence) const;
  std::vector<ClassRow> classes() const;
  // In order, dropped ones included.
  std::vector<AttributeRow> columns_of(Oid table) const { return rows_of<AttributeRow>(table); }
  std::vector<InheritsRow> parents_of(Oid table) const;  // In order.
  std::vector<Oid> tree_of(Oid table) const;             // It, and all that inherit from it.
  std::string schema_name(Oid schema) const { return std::string{NamedRow{row_in(Catalog::kNamespace, schema)}.name}; }
  TableName name_of(const ClassRow& table) const { return {schema_name(table.schema), std::string{table.name}}; }
  TypeRow type(Oid oid) const { return TypeRow{row_in(Catalog::kType, oid)}; }
  RangeRow range_of(Oid range_or_multirange) const;

  void save(ByteBuffer& out) const;
  static Dictionary load(ByteReader& reader);  // Throws Malformed.

 private:
  struct Undo {
    Lsn commit;
    Catalog catalog;
    bool was_absent;  // Then `row` is the one that was put; else the one from before.
    std::string row;
  };

  void remember(Undo undo);
  void insert(Catalog catalog, Bytes row);
  void erase(Catalog catalog, std::uint64_t key);

  const WalVersion* server_;
  std::string encoding_;
  std::shared_ptr<const Transcoder> transcoder_;
  std::array<Rows, kCatalogs.size()> rows_;
  std::set<std::pair<Catalog, std::uint64_t>> reversed_keys_;
  std::unordered_map<FileId, Oid> classes_by_file_;
  std::unordered_map<Oid, Oid> toast_owners_;
  std::uint64_t version_ = 0;
  Lsn commit_;
  std::deque<Undo> undo_;
  Lsn forgotten_through_;
};

}  // namespace redogate::extract
