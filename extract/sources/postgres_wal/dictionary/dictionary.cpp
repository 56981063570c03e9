#include "extract/sources/postgres_wal/dictionary/dictionary.h"

#include <algorithm>

#include <span>
#include "common/base/error.h"
#include "extract/sources/postgres_wal/dictionary/missing_values.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kMostUndoRows = 10'000;
// The stored form has its number of catalogs above the server's version. In that of release 0.1.0 those bits are zero.
constexpr int kCatalogCountShift = 16;
constexpr int kCatalogsOfFirstRelease = 27;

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

bool is_looked_up_in_reverse(Catalog catalog) {
  using enum Catalog;
  return catalog == kInherits || catalog == kIndex || catalog == kDependency || catalog == kConstraint ||
         catalog == kTrigger || catalog == kPolicy || catalog == kRule;
}

std::uint64_t memory_for_row(Bytes row) {
  constexpr std::size_t kNodeBytes = 112;
  return kNodeBytes + 2 * row.size();
}

}  // namespace

Dictionary::Dictionary(const WalVersion& server, std::string encoding)
    : server_{&server}, encoding_{std::move(encoding)}, transcoder_{Transcoder::from(encoding_)} {}

void Dictionary::put(Catalog catalog, Bytes row) {
  const auto before = rows(catalog).find(row_key(catalog, row));
  const bool was_absent = before == rows(catalog).end();
  if (!was_absent && before->second == row) return;  // As after ANALYZE, which changes only fields that are not kept.
  remember({.commit = commit_,
            .catalog = catalog,
            .was_absent = was_absent,
            .row = was_absent ? std::string{row} : before->second});
  insert(catalog, row);
}

void Dictionary::remove(Catalog catalog, Bytes row) {
  const auto before = rows(catalog).find(row_key(catalog, row));
  if (before == rows(catalog).end()) return;
  remember({.commit = commit_, .catalog = catalog, .was_absent = false, .row = before->second});
  erase(catalog, before->first);
}

void Dictionary::complete(Catalog catalog, Bytes row) {
  const auto kept = find_row(catalog, row_key(catalog, row));
  if (kept ? !has_all_fields(catalog, *kept) : is_only_for_ddl(catalog))
    put(catalog, with_remaining_fields(kept.value_or(""), row));
}

bool Dictionary::is_changed_by(Catalog catalog, Bytes row) const {
  const auto before = rows(catalog).find(row_key(catalog, row));
  return before != rows(catalog).end() && before->second != row;
}

void Dictionary::remember(Undo undo) {
  if (undo.commit == Lsn{}) return;  // ADD EXTRACT's first copy belongs to no commit.
  undo_.push_back(std::move(undo));
  if (undo_.size() <= kMostUndoRows) return;
  forgotten_through_ = undo_.front().commit;
  undo_.pop_front();
}

bool Dictionary::undo_since(Lsn fork) {
  if (forgotten_through_ >= fork) return false;
  for (; !undo_.empty() && undo_.back().commit >= fork; undo_.pop_back()) {
    const Undo& undo = undo_.back();
    if (undo.was_absent) {
      erase(undo.catalog, row_key(undo.catalog, undo.row));
    } else {
      insert(undo.catalog, undo.row);
    }
  }
  return true;
}

std::vector<Bytes> Dictionary::recent_rows(Catalog catalog) const {
  std::vector<Bytes> found;
  for (const Undo& undo : undo_) {
    if (undo.catalog == catalog) found.emplace_back(undo.row);
  }
  return found;
}

void Dictionary::exchange(Catalog catalog, std::uint64_t key, std::optional<std::string>& row) {
  const std::optional<std::string> present{find_row(catalog, key)};
  if (row) {
    insert(catalog, *row);
  } else {
    erase(catalog, key);
  }
  row = present;
}

void Dictionary::insert(Catalog catalog, Bytes row) {
  const std::uint64_t key = row_key(catalog, row);
  erase(catalog, key);
  rows_[static_cast<std::size_t>(catalog)].emplace(key, row);
  memory_bytes_ += memory_for_row(row);
  if (is_looked_up_in_reverse(catalog)) reversed_keys_.emplace(catalog, std::rotl(key, 32));
  if (catalog != Catalog::kClass) return;
  const ClassRow table{row};
  const bool is_logged =
      table.has_logged_rows() || (table.kind == relkind::kSequence && table.persistence == relpersistence::kPermanent);
  if (is_logged && table.filenode != 0) classes_by_file_[table.file()] = table.oid;
  if (table.toast_table != 0) toast_owners_[table.toast_table] = table.oid;
}

void Dictionary::erase(Catalog catalog, std::uint64_t key) {
  ++version_;
  const auto erased = rows_[static_cast<std::size_t>(catalog)].extract(key);
  if (erased.empty()) return;
  memory_bytes_ -= memory_for_row(erased.mapped());
  reversed_keys_.erase({catalog, std::rotl(key, 32)});
  if (catalog != Catalog::kClass) return;
  const ClassRow table{erased.mapped()};
  erase_own_entry(classes_by_file_, table.file(), table.oid);
  erase_own_entry(toast_owners_, table.toast_table, table.oid);
}

std::optional<Bytes> Dictionary::find_row(Catalog catalog, std::uint64_t key) const {
  const auto found = rows(catalog).find(key);
  return found == rows(catalog).end() ? std::nullopt : std::optional<Bytes>{found->second};
}

Bytes Dictionary::row_in(Catalog catalog, Oid oid) const {
  if (const auto row = find_row(catalog, row_key(oid))) return *row;
  throw Malformed{"the dictionary has no row " + std::to_string(oid) + " in " + std::string{describe(catalog).name}};
}

std::vector<Oid> Dictionary::referring_to(Catalog catalog, Oid second) const {
  invariant(is_looked_up_in_reverse(catalog), "the catalog has an index on its second key field");
  std::vector<Oid> found;
  const auto end = reversed_keys_.upper_bound({catalog, row_key(second, UINT32_MAX)});
  for (auto entry = reversed_keys_.lower_bound({catalog, row_key(second)}); entry != end; ++entry)
    found.push_back(static_cast<Oid>(entry->second));
  return found;
}

std::optional<Oid> Dictionary::class_in_file(FileId file) const { return find_oid(classes_by_file_, file); }
std::optional<Oid> Dictionary::owner_of_toast_table(Oid toast_table) const {
  return find_oid(toast_owners_, toast_table);
}

std::optional<DependencyRow> Dictionary::owner_of_sequence(Oid sequence) const {
  for (const DependencyRow& dependency : rows_of<DependencyRow>(sequence)) {
    if (dependency.is_on_column()) return dependency;
  }
  return std::nullopt;
}

std::vector<ClassRow> Dictionary::classes() const {
  std::vector<ClassRow> all;
  all.reserve(rows(Catalog::kClass).size());
  for (const auto& [key, row] : rows(Catalog::kClass)) all.emplace_back(row);
  return all;
}

std::vector<InheritsRow> Dictionary::parents_of(Oid table) const {
  std::vector<InheritsRow> parents = rows_of<InheritsRow>(table);
  std::ranges::sort(parents, {}, &InheritsRow::order);
  return parents;
}

std::vector<Oid> Dictionary::tree_of(Oid table) const {
  std::vector<Oid> tree{table};
  std::set<Oid> seen;
  for (std::size_t next = 0; next < tree.size(); ++next) {
    for (const Oid child : referring_to(Catalog::kInherits, tree[next])) {
      if (seen.insert(child).second) tree.push_back(child);
    }
  }
  return tree;
}

RangeRow Dictionary::range_of(Oid range_or_multirange) const {
  for (const auto& [key, row] : rows(Catalog::kRange)) {
    if (const RangeRow range{row}; range.range == range_or_multirange || range.multirange == range_or_multirange)
      return range;
  }
  throw Malformed{"the dictionary has no range type " + std::to_string(range_or_multirange)};
}

void Dictionary::save(ByteBuffer& out) const {
  out.put(server_->major | static_cast<int>(kCatalogs.size()) << kCatalogCountShift);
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
  const int head = reader.read<int>("the server's version");
  const auto catalogs = static_cast<std::size_t>(std::max(head >> kCatalogCountShift, kCatalogsOfFirstRelease));
  if (catalogs > kCatalogs.size()) throw Malformed{"the dictionary has unknown catalogs"};
  const WalVersion* server = find_wal_version(head & ((1 << kCatalogCountShift) - 1));
  if (server == nullptr) throw Malformed{"the server's version is unknown"};
  Dictionary dictionary{*server, std::string{reader.read_string("the database's encoding")}};
  for (const Catalog catalog : std::span{kCatalogs}.first(catalogs)) {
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
    // Parse now what insert() will parse, so that a damaged row fails the load and not an undo that is half done.
    const Undo& undo = dictionary.undo_.back();
    row_key(undo.catalog, undo.row);
    if (undo.catalog == Catalog::kClass) ClassRow{undo.row}.file();
  }
  for (const std::string& row : pinned_attribute_rows(dictionary)) dictionary.insert(Catalog::kAttribute, row);
  return dictionary;
}

}  // namespace redogate::extract
