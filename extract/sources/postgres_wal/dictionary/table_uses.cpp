#include "extract/sources/postgres_wal/dictionary/table_uses.h"

#include <algorithm>

#include "extract/sources/postgres_wal/dictionary/ddl_rows.h"
#include "extract/sources/postgres_wal/dictionary/node_tree.h"
#include "extract/sources/postgres_wal/dictionary/relations.h"

namespace redogate::extract {

void TableUses::forget_if_outdated() {
  if (std::exchange(version_, dictionary_.version()) == dictionary_.version()) return;
  used_sequences_.reset();
  share_.reset();
}

bool TableUses::takes_numbers_from(Oid sequence) {
  forget_if_outdated();
  if (!used_sequences_) find_used_sequences();
  return used_sequences_.value().contains(sequence);
}

void TableUses::find_used_sequences() {
  auto earlier = std::exchange(named_in_, {});
  const auto named_in = [&](Bytes tree) -> const std::vector<Oid>& {
    if (const auto known = named_in_.find(tree); known != named_in_.end()) return known->second;
    if (const auto known = earlier.find(tree); known != earlier.end())
      return named_in_.insert(earlier.extract(known)).position->second;
    return named_in_.emplace(tree, classes_in_tree(tree)).first->second;
  };
  std::set<Oid> used;
  const auto note = [&](Oid table, Bytes tree) {
    const std::vector<Oid>& named = named_in(tree);
    const auto row = named.empty() ? std::nullopt : dictionary_.find_class(table);
    if (row && relations_.rule_for(*row) != nullptr) used.insert(named.begin(), named.end());
  };
  for (const auto& [key, row] : dictionary_.rows(Catalog::kDefault))
    note(first_of_key(key), DefaultRow{row}.expression);

  std::map<Oid, Bytes> domains;  // One that is based on another has a copy of its default.
  for (const auto& [key, row] : dictionary_.rows(Catalog::kType)) {
    const TypeRow type{row};
    if (!type.default_value.empty() && !named_in(type.default_value).empty()) domains[type.oid] = type.default_value;
  }
  if (!domains.empty()) {
    for (const auto& [key, row] : dictionary_.rows(Catalog::kAttribute)) {
      const AttributeRow column{row};
      if (const auto domain = domains.find(column.type); domain != domains.end()) note(column.table, domain->second);
    }
  }
  used_sequences_ = std::move(used);
}

LargeObjectShare TableUses::large_objects() {
  forget_if_outdated();
  if (!share_) share_ = find_large_object_share();
  return share_.value();
}

bool TableUses::may_refer_to_large_objects(const ClassRow& table) const {
  return std::ranges::any_of(dictionary_.columns_of(table.oid), [&](const AttributeRow& column) {
    Oid type = column.dropped ? 0 : column.type;
    while (type != 0 && type != static_cast<Oid>(ValueType::kOid)) {
      const auto row = dictionary_.find<TypeRow>(type);
      type = !row ? 0 : row->is_array ? row->element : row->base;
    }
    return type != 0;
  });
}

LargeObjectShare TableUses::find_large_object_share() const {
  const TableSelection& selection = relations_.selection();
  const auto is_whole = [](const TableRule* rule) { return rule->rows.empty() && rule->columns.names.empty(); };
  std::vector<ClassRow> captured;
  std::vector<ClassRow> others;  // Also those that are captured in part.
  for (const ClassRow& table : dictionary_.classes()) {
    if (table.kind != relkind::kTable || table.oid < kFirstUserOid || table.persistence == relpersistence::kTemporary)
      continue;
    const std::vector<const TableRule*> rules = relations_.rules_for(table);
    if (!rules.empty()) captured.push_back(table);
    if (rules.size() == selection.trails && std::ranges::all_of(rules, is_whole)) continue;
    if (!is_checkpoint_table(dictionary_, table) &&
        std::ranges::none_of(dictionary_.rows_of<DependencyRow>(table.oid), &DependencyRow::is_part_of_another))
      others.push_back(table);
  }
  const auto takes_schema = [](const TableRule& rule) { return rule.pattern.table.matches(""); };
  if (others.empty() && std::ranges::any_of(selection.included, takes_schema)) return LargeObjectShare::kAll;
  const auto may_refer = [&](const ClassRow& table) { return may_refer_to_large_objects(table); };
  if (std::ranges::none_of(captured, may_refer)) return LargeObjectShare::kNone;
  return std::ranges::any_of(others, may_refer) ? LargeObjectShare::kUnknown : LargeObjectShare::kAll;
}

}  // namespace redogate::extract
