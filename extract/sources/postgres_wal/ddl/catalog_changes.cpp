#include "extract/sources/postgres_wal/ddl/catalog_changes.h"

#include "extract/sources/postgres_wal/dictionary/ddl_rows.h"

namespace redogate::extract {
namespace {

// A change to an index also touches its table, and a change to a sequence the table that owns it.
void touch_class(const Dictionary& dictionary, Oid oid, std::set<ObjectKey>& touched) {
  const auto row = dictionary.find_class(oid);
  if (!row) return;
  touched.insert(row->kind == relkind::kComposite ? ObjectKey{Catalog::kType, row->row_type}
                                                  : ObjectKey{Catalog::kClass, oid});
  for (const Oid table : dictionary.referring_to(Catalog::kIndex, oid)) touched.emplace(Catalog::kClass, table);
  if (const auto owner = dictionary.owner_of_sequence(oid)) touched.emplace(Catalog::kClass, owner->referenced);
}

}  // namespace

void CatalogChanges::note(const Dictionary& dictionary, Catalog catalog, Bytes row) {
  const std::uint64_t key = row_key(catalog, row);
  const auto [entry, is_new] = rows_.try_emplace({catalog, key});
  entry->second.last = ++count_;
  if (!is_new) return;
  entry->second.first = count_;
  entry->second.other_state = dictionary.find_row(catalog, key);
}

void CatalogChanges::exchange(Dictionary& dictionary) {
  for (auto& [place, row] : rows_) dictionary.exchange(place.first, place.second, row.other_state);
}

void CatalogChanges::collect_touched(const Dictionary& dictionary, std::set<ObjectKey>& touched) const {
  for (const auto& [place, row] : rows_) {
    const auto [catalog, key] = place;
    const Oid first = first_of_key(key);
    const auto present = dictionary.find_row(catalog, key);
    switch (catalog) {
      using enum Catalog;
      case kRole: break;
      case kEnum:
      case kRange: touched.emplace(kType, first); break;
      case kConstraint:
        if (present && first == 0) touched.emplace(kType, ConstraintRow{*present}.domain);
        [[fallthrough]];
      case kClass:
      case kAttribute:
      case kIndex:
      case kInherits:
      case kDefault:
      case kSequence:
      case kDependency:
      case kPartitionKey:
      case kTrigger:
      case kPolicy:
      case kRule: touch_class(dictionary, first, touched); break;
      default: touched.emplace(catalog, first);
    }
  }
}

const CatalogChanges::Row& CatalogChanges::find(Catalog catalog, std::uint64_t key) const {
  static const Row unchanged;
  const auto found = rows_.find({catalog, key});
  return found == rows_.end() ? unchanged : found->second;
}

bool CatalogChanges::touches(Catalog catalog, Oid first) const {
  const auto found = rows_.lower_bound({catalog, row_key(first)});
  return found != rows_.end() && found->first.first == catalog && first_of_key(found->first.second) == first;
}

}  // namespace redogate::extract
