#include "extract/dictionary/dictionary.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kMostUndoRows = 5000;

template <typename Key>
std::optional<Oid> find_oid(const std::unordered_map<Key, Oid>& index, Key key) {
  const auto found = index.find(key);
  return found == index.end() ? std::nullopt : std::optional{found->second};
}

// During a rewrite two tables trade files and TOAST tables, so the entry may already be the other's.
template <typename Key>
void erase_own_entry(std::unordered_map<Key, Oid>& index, Key key, Oid owner) {
  if (find_oid(index, key) == owner) index.erase(key);
}

// Of the system's own columns, only those that describe the followed catalogs are of use.
bool is_needed(const AttributeRow& column) {
  return column.number > 0 && (column.table >= kFirstUserOid || catalog_with_oid(column.table));
}

}  // namespace

void Dictionary::put(Catalog catalog, Bytes row) {
  if (catalog == Catalog::kAttribute && !is_needed(AttributeRow{row})) return;
  const auto before = rows(catalog).find(row_key(catalog, row));
  const bool was_absent = before == rows(catalog).end();
  if (!was_absent && before->second == row) return;  // As after ANALYZE, which changes only fields that are not kept.
  remember({commit_, catalog, was_absent, was_absent ? std::string{row} : before->second});
  insert(catalog, row);
}

void Dictionary::remove(Catalog catalog, Bytes row) {
  const auto before = rows(catalog).find(row_key(catalog, row));
  if (before == rows(catalog).end()) return;
  remember({commit_, catalog, false, before->second});
  erase(catalog, row);
}

bool Dictionary::is_changed_by(Catalog catalog, Bytes row) const {
  const auto before = rows(catalog).find(row_key(catalog, row));
  return before != rows(catalog).end() && before->second != row;
}

void Dictionary::remember(Undo undo) {
  if (undo.commit == Lsn{}) return;  // The first snapshot.
  undo_.push_back(std::move(undo));
  if (undo_.size() <= kMostUndoRows) return;
  forgotten_through_ = undo_.front().commit;
  undo_.pop_front();
}

bool Dictionary::undo_since(Lsn fork) {
  if (forgotten_through_ >= fork) return false;
  for (; !undo_.empty() && undo_.back().commit >= fork; undo_.pop_back()) {
    const Undo& undo = undo_.back();
    undo.was_absent ? erase(undo.catalog, undo.row) : insert(undo.catalog, undo.row);
  }
  return true;
}

void Dictionary::insert(Catalog catalog, Bytes row) {
  erase(catalog, row);
  rows(catalog).emplace(row_key(catalog, row), row);
  if (catalog != Catalog::kClass) return;
  const ClassRow table{row};
  if (table.has_logged_rows() && table.filenode != 0) classes_by_file_[table.file()] = table.oid;
  if (table.toast_table != 0) toast_owners_[table.toast_table] = table.oid;
}

void Dictionary::erase(Catalog catalog, Bytes row) {
  ++version_;
  const auto found = rows(catalog).find(row_key(catalog, row));
  if (found == rows(catalog).end()) return;
  if (catalog == Catalog::kClass) {
    const ClassRow table{found->second};
    erase_own_entry(classes_by_file_, table.file(), table.oid);
    erase_own_entry(toast_owners_, table.toast_table, table.oid);
  }
  rows(catalog).erase(found);
}

template <typename Row>
std::vector<Row> Dictionary::rows_of(Catalog catalog, Oid table) const {
  std::vector<Row> found;
  const auto end = rows(catalog).upper_bound(row_key(table, UINT32_MAX));
  for (auto row = rows(catalog).lower_bound(row_key(table)); row != end; ++row) found.emplace_back(row->second);
  return found;
}

std::optional<ClassRow> Dictionary::find_class(Oid oid) const {
  const auto found = rows(Catalog::kClass).find(row_key(oid));
  if (found == rows(Catalog::kClass).end()) return std::nullopt;
  return ClassRow{found->second};
}

std::optional<Oid> Dictionary::class_in_file(FileId file) const { return find_oid(classes_by_file_, file); }
std::optional<Oid> Dictionary::owner_of_toast_table(Oid toast_table) const {
  return find_oid(toast_owners_, toast_table);
}

std::vector<ClassRow> Dictionary::classes() const {
  std::vector<ClassRow> all;
  all.reserve(rows(Catalog::kClass).size());
  for (const auto& [key, row] : rows(Catalog::kClass)) all.emplace_back(row);
  return all;
}

std::vector<AttributeRow> Dictionary::columns_of(Oid table) const {
  return rows_of<AttributeRow>(Catalog::kAttribute, table);
}
std::vector<IndexRow> Dictionary::indexes_of(Oid table) const { return rows_of<IndexRow>(Catalog::kIndex, table); }
std::vector<InheritsRow> Dictionary::parents_of(Oid table) const {
  return rows_of<InheritsRow>(Catalog::kInherits, table);
}

Bytes Dictionary::row_in(Catalog catalog, Oid oid) const {
  const auto found = rows(catalog).find(row_key(oid));
  if (found == rows(catalog).end()) {
    throw Malformed{"the dictionary has no row " + std::to_string(oid) + " in " + std::string{describe(catalog).name}};
  }
  return found->second;
}

TableName Dictionary::name_of(const ClassRow& table) const {
  return {std::string{NamedRow{row_in(Catalog::kNamespace, table.schema)}.name}, std::string{table.name}};
}

TypeRow Dictionary::type(Oid oid) const { return TypeRow{row_in(Catalog::kType, oid)}; }
std::vector<EnumRow> Dictionary::labels_of(Oid type) const { return rows_of<EnumRow>(Catalog::kEnum, type); }

Oid Dictionary::bound_type_of(Oid range_or_multirange) const {
  for (const auto& [key, row] : rows(Catalog::kRange)) {
    if (const RangeRow range{row}; range.range == range_or_multirange || range.multirange == range_or_multirange)
      return range.bound;
  }
  throw Malformed{"the dictionary has no range type " + std::to_string(range_or_multirange)};
}

void Dictionary::save(ByteBuffer& out) const {
  out.put(server_->major);
  out.put_string(encoding_);
  for (const Catalog catalog : kCatalogs) {
    out.put_varint(rows(catalog).size());
    for (const auto& [key, row] : rows(catalog)) out.put_string(row);
  }
  out.put(forgotten_through_.value);
  out.put_varint(undo_.size());
  for (const Undo& undo : undo_) {
    out.put(undo.commit.value);
    out.put(static_cast<std::uint8_t>(undo.catalog));
    out.put(undo.was_absent);
    out.put_string(undo.row);
  }
}

Dictionary Dictionary::load(ByteReader& reader) {
  const WalVersion* server = find_wal_version(reader.read<int>("the server's version"));
  if (server == nullptr) throw Malformed{"the server's version is unknown"};
  Dictionary dictionary{*server, std::string{reader.read_string("the database's encoding")}};
  for (const Catalog catalog : kCatalogs) {
    for (std::size_t left = reader.read_count("a catalog's rows"); left > 0; --left) {
      dictionary.insert(catalog, reader.read_string("a catalog's row"));
    }
  }
  dictionary.forgotten_through_ = {reader.read<std::uint64_t>("an LSN")};
  for (std::size_t left = reader.read_count("the changes to undo"); left > 0; --left) {
    dictionary.undo_.push_back({{reader.read<std::uint64_t>("an LSN")},
                                read_catalog(reader),
                                reader.read<std::uint8_t>("a flag") != 0,
                                std::string{reader.read_string("a catalog's row")}});
  }
  return dictionary;
}

}  // namespace redogate::extract
