#include "extract/sources/postgres_wal/ddl/ddl_capture.h"

#include "common/change/change.h"
#include "extract/sources/postgres_wal/ddl/privileges.h"

namespace redogate::extract {

void DdlCapture::begin(std::uint64_t xid, bool is_in_trail, std::vector<Rewrite> rewrites) {
  rewrites_ = std::move(rewrites);
  owed_.begin(xid, is_in_trail);
}

void DdlCapture::note(Catalog catalog, Bytes row, bool removed, std::uint64_t offset) {
  if (catalog == Catalog::kTrigger && AttachmentRow{row}.derived) return;
  if (catalog == Catalog::kClass && !removed) {
    const ClassRow table{row};
    // A rewrite begins with its transient table. The DDL so far has to come before the rewritten rows.
    if (table.kind == relkind::kTable && table.rewrite_of != 0 && !dictionary_.find_class(table.oid))
      flush(offset, table.rewrite_of);
  }
  if (catalog == Catalog::kRole && !removed) {
    if (auto rename = rename_of_role(dictionary_, row)) role_renames_.push_back(std::move(*rename));
  }
  owed_.note(catalog, row, removed);
  if (catalog >= Catalog::kComment) {
    has_notes_ = true;
  } else if (removed || dictionary_.find_row(catalog, row_key(catalog, row)) != row) {
    changes_.note(dictionary_, catalog, row);
  }
}

void DdlCapture::flush(std::uint64_t offset, Oid about_to_be_rewritten) {
  std::set<Oid> rewritten = choose_tables_to_empty(offset, about_to_be_rewritten);
  std::set<ObjectKey> touched;
  for (const auto& [table, constraint] : withheld_) touched.emplace(Catalog::kClass, table);
  for (const Oid root : roots_of(rewritten)) {
    for (const Oid table : dictionary_.tree_of(root)) touched.emplace(Catalog::kClass, table);
  }
  changes_.collect_touched(dictionary_, touched);
  changes_.exchange(dictionary_);  // Back to before the changes.
  changes_.collect_touched(dictionary_, touched);
  is_turned_back_ = true;
  Objects before = read(touched);
  is_turned_back_ = false;
  empty_tables(offset, rewritten);
  changes_.exchange(dictionary_);  // Forward again.
  Objects after = read(touched);

  rewritten.insert(about_to_be_rewritten);
  withhold_constraints(offset, before, after);
  write_script(before, after, rewritten);
}

void DdlCapture::create_everything() {
  std::set<ObjectKey> keys;
  Objects before;
  for (const Catalog catalog :
       {Catalog::kNamespace, Catalog::kExtension, Catalog::kType, Catalog::kFunction, Catalog::kClass}) {
    for (const auto& [key, row] : dictionary_.rows(catalog)) {
      const ObjectKey object{catalog, first_of_key(key)};
      if (object.second < kFirstUserOid) continue;
      keys.insert(object);
      before[object] = std::nullopt;
    }
  }
  Objects after = read(keys);
  write_script(before, after, {});
}

void DdlCapture::write_script(Objects& before, Objects& after, const std::set<Oid>& rewritten) {
  const std::deque<Difference> differences = compare(before, after);
  const auto write = [this](const Ddl& ddl) {
    if (!owed_.is_in_trail()) output_.write(ddl);
  };
  Script script{differences, changes_, reader_, filter_, rewritten, write, owed_};
  for (const Difference& difference : differences) script.by_key[difference.object().key] = &difference;
  for (const Ddl& rename : std::exchange(role_renames_, {})) script.add(rename, true);
  close_what_leaves_capture(script);
  drop_what_is_in_the_way(script);
  apply_renames(script);
  create_and_alter(script);
  drop_the_rest(script);
  changes_ = {};
  has_notes_ = false;
}

DdlCapture::Objects DdlCapture::read(const std::set<ObjectKey>& keys) const {
  Objects objects;
  for (const ObjectKey& key : keys) objects[key] = reader_.read(key);
  return objects;
}

Oid DdlCapture::root_of(Oid table) const {
  const std::vector<InheritsRow> parents = dictionary_.parents_of(table);
  return parents.empty() ? table : root_of(parents.front().parent);
}

std::set<Oid> DdlCapture::roots_of(const std::set<Oid>& tables) const {
  std::set<Oid> roots;
  for (const Oid table : tables) roots.insert(root_of(table));
  return roots;
}

bool DdlCapture::is_reloading(Oid table, std::uint64_t offset) const {
  return std::ranges::any_of(rewrites_, [&](const Rewrite& rewrite) {
    return rewrite.emptied && rewrite.table == table && rewrite.awaits_rows_at(offset);
  });
}

// Whether all of the table, with all its partitions, may be emptied at `offset`. A partition whose rewrite logged no
// rows counts too: it is empty on the source.
bool DdlCapture::is_wholly_rewritten(Oid table, std::uint64_t offset) const {
  if (const auto row = dictionary_.find_class(table); !row || row->kind != relkind::kPartitionedTable) {
    return std::ranges::any_of(rewrites_, [&](const Rewrite& rewrite) {
      return rewrite.table == table &&
             (rewrite.last_row ? rewrite.awaits_rows_at(offset) : rewrite.unchanged_from <= offset);
    });
  }
  return std::ranges::all_of(dictionary_.referring_to(Catalog::kInherits, table),
                             [&](Oid partition) { return is_wholly_rewritten(partition, offset); });
}

// A table whose next row changes are those of its rewrite can be emptied at any point before them. It is emptied when
// its columns change, or when the rewrite of any table in its inheritance tree begins.
std::set<Oid> DdlCapture::choose_tables_to_empty(std::uint64_t offset, Oid about_to_be_rewritten) {
  std::set<Oid> chosen;
  for (Rewrite& rewrite : rewrites_) {
    // What the target has of an unlogged table is out of date, also if the source has no rows to replace it with.
    const bool is_stale = rewrite.table == about_to_be_rewritten && !rewrite.last_row &&
                          rewrite.unchanged_from <= offset &&
                          dictionary_.find_class(rewrite.table).value().persistence == relpersistence::kUnlogged;
    if (rewrite.emptied || (!rewrite.awaits_rows_at(offset) && !is_stale)) continue;
    const bool is_due = rewrite.is_copy || root_of(rewrite.table) == root_of(about_to_be_rewritten) ||
                        changes_.touches(Catalog::kAttribute, rewrite.table);
    const auto row = is_due ? dictionary_.find_class(rewrite.table) : std::nullopt;
    const TableRule* rule = row && row->kind == relkind::kTable ? relations_.rule_for(*row) : nullptr;
    if (rule == nullptr || rule->toggles.reloads == false) continue;
    const TableName name = dictionary_.name_of(*row);
    rewrite.emptied = rewrite.is_copy || filter_.admits({DdlVerb::kAlter, "TABLE", name, {name, {}}}, true);
    if (rewrite.emptied) chosen.insert(rewrite.table);
  }
  return chosen;
}

// Called while the dictionary is turned back, because the target still has the old definitions.
void DdlCapture::empty_tables(std::uint64_t offset, const std::set<Oid>& chosen) const {
  std::vector<std::pair<Relation, std::uint8_t>> tables;
  std::map<Oid, bool> wholly_rewritten;
  for (const Oid oid : chosen) {
    const auto row = dictionary_.find_class(oid);
    if (!row || relations_.rule_for(*row) == nullptr) continue;
    auto& [table, emptied_ancestors] = tables.emplace_back(relations_.describe(*row), 0);
    for (const Oid ancestor : table.ancestors) {
      const auto [entry, is_new] = wholly_rewritten.try_emplace(ancestor);
      if (is_new) entry->second = is_wholly_rewritten(ancestor, offset);
      if (!entry->second || emptied_ancestors == Change::kMostAncestors) break;
      ++emptied_ancestors;
    }
  }
  output_.empty_tables(tables);
}

// Holds two kinds of constraint back until the emptied tables are filled again, by hiding them from the comparison:
// - A new foreign key, which would fail while the rows that it refers to are missing.
// - A NOT VALID constraint on such a table. The source's old rows may break it, but the target gets them as inserts,
//   and would check them. If the target has the constraint, it is dropped now and added again afterwards.
void DdlCapture::withhold_constraints(std::uint64_t offset, Objects& before, Objects& after) {
  std::set<Oid> reloading;
  for (const Rewrite& rewrite : rewrites_) {
    if (rewrite.emptied && rewrite.awaits_rows_at(offset)) reloading.insert(rewrite.table);
  }
  const std::set<Oid> roots = roots_of(reloading);
  const std::set<std::pair<Oid, Oid>> so_far = std::exchange(withheld_, {});
  for (auto& [key, later] : after) {
    const Oid table = key.second;
    std::optional<Object>& earlier = before.at(key);
    if (earlier) std::erase_if(earlier->parts, [&](const Part& part) { return so_far.contains({table, part.id}); });
    if (!later || reloading.empty()) continue;
    const auto is_on_target = [&](const Part& part) {
      return earlier && std::ranges::any_of(earlier->parts, [&](const Part& old) {
               return old.id == part.id && old.validated == part.validated && old.options == part.options;
             });
    };
    const auto must_wait = [&](const Part& part) {
      if (part.kind == Part::Kind::kForeignKey) return !is_on_target(part);
      return !part.validated && part.definition.ok() && roots.contains(root_of(table));
    };
    for (const Part& part : later->parts) {
      if (must_wait(part)) withheld_.emplace(table, part.id);
    }
    std::erase_if(later->parts, must_wait);
  }
}

std::deque<Difference> DdlCapture::compare(Objects& before, Objects& after) const {
  std::vector<std::pair<std::pair<std::size_t, std::size_t>, ObjectKey>> order;
  for (const auto& [key, later] : after) {
    const std::optional<Object>& earlier = before.at(key);
    if (!earlier && !later) continue;
    // An extension makes and drops its own objects. But the rows of its tables are captured like any others.
    const bool of_extension = (earlier && earlier->of_extension) || (later && later->of_extension);
    if (of_extension && !(earlier && later && later->kind == Object::Kind::kTable)) continue;
    const std::size_t depth = std::max(earlier ? earlier->depth : 0, later ? later->depth : 0);
    order.push_back({{depth, changes_.first_change(key.first, row_key(key.second))}, key});
  }
  std::ranges::sort(order);
  std::deque<Difference> differences;
  for (const auto& [rank, key] : order) {
    std::optional<Object>& earlier = before.at(key);
    std::optional<Object>& later = after.at(key);
    // An object that changes its kind is dropped and created. ADD COLUMN makes an identity's sequence as a plain one
    // first, and up to version 15 a table can become a view.
    if (earlier && later && (earlier->kind != later->kind || (later->is_identity() && !earlier->owner))) {
      differences.emplace_back(std::exchange(earlier, std::nullopt), std::nullopt);
    }
    differences.emplace_back(std::move(earlier), std::move(later));
  }
  return differences;
}

}  // namespace redogate::extract
