// The extract's own copy of the source's catalogs, as they stood at the transaction being replayed.
//
// A row in the WAL names only a file, and has no column names or types. The server's catalogs cannot say what it means,
// because they may have changed since. So ADD EXTRACT copies the catalogs once, and from then on the copy follows their
// changes in the WAL: CatalogTracker turns those into rows, which wait in their transaction's queue among its other
// changes, and are put here only as that transaction is replayed, after its commit.
//
// Why each row is decoded with the columns that it was written with:
// - DDL that changes how a table's rows are stored locks out every other writer of the table until it commits. So
//   another transaction's rows commit either before the DDL or after it, and replay is in the order of commits.
// - Within one transaction, catalog changes and row changes are replayed in the order of the log.
// - Changes that were rolled back are never replayed. The dictionary therefore needs no rules of visibility.
//
// Crashes: a checkpoint holds the dictionary together with the position that it is right for. A restart loads both and
// replays the later catalog changes, also of transactions whose rows the trail already has.
//
// Failover: a promoted standby may lack the last commits. So the dictionary remembers its latest 10,000 changes of
// rows, and undo_since() takes back those beyond the point where the timelines fork.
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
  void complete(Catalog catalog, Bytes row);             // Adds the fields that it lacks of a row that has not changed.
  bool is_changed_by(Catalog catalog, Bytes row) const;  // It has another row with that key.
  // Swaps `row` with the one under `key`, where nullopt stands for no row. It is for a look at an earlier state: a
  // second call restores the present one, and undo_since() knows of neither.
  void exchange(Catalog catalog, std::uint64_t key, std::optional<std::string>& row);

  // The latest changes can be undone, for a failover to a standby that never had them.
  void begin_commit(Lsn at) { commit_ = at; }
  bool undo_since(Lsn fork);  // False, with nothing undone, if it does not remember that far back.

  std::vector<Bytes> recent_rows(Catalog catalog) const;  // The rows kept for undo_since(), since replaced or not.

  // The server decodes the rows, so any type will do, and no pages are kept. This is not stored.
  void serve_slot() { serves_slot_ = true; }
  bool serves_slot() const { return serves_slot_; }

  const std::string& encoding() const { return encoding_; }
  std::uint64_t memory_bytes() const { return memory_bytes_; }  // About, with its copy in the checkpoint.
  std::uint64_t version() const { return version_; }            // Grows with each change.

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
  // The first key field of each row whose second is `second`: a table's children in pg_inherits, what depends on it in
  // pg_depend, or the table of an index, constraint, trigger, policy or rule. No other catalog can be asked.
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
  std::set<std::pair<Catalog, std::uint64_t>> reversed_keys_;  // With their two fields swapped, for referring_to().
  std::unordered_map<FileId, Oid> classes_by_file_;
  std::unordered_map<Oid, Oid> toast_owners_;
  bool serves_slot_ = false;
  std::uint64_t version_ = 0;
  std::uint64_t memory_bytes_ = 0;
  Lsn commit_;  // Of the transaction being replayed.
  std::deque<Undo> undo_;
  Lsn forgotten_through_;  // The latest commit that can no longer be undone.
};

}  // namespace redogate::extract
