#include "admin/migration/table_pair.h"

#include <fmt/core.h>

#include "common/base/text.h"

namespace redogate::admin {
namespace {

using Names = std::vector<std::string>;

Names names_of(const replicat::TargetTable& table, const replicat::Columns& columns) {
  Names names;
  for (const std::size_t column : columns) names.push_back(table.column_names[column]);
  return names;
}

}  // namespace

void TablePair::choose_columns() {
  const replicat::Route& top =
      *std::ranges::max(members, {}, [](const Member& member) { return member.route->ancestor; }).route;
  target = top.table.get();
  key = names_of(*target, target->key);
  key_is_unique = target->key_is_unique;
  Names transient;
  for (const Member& member : members) {
    const replicat::TargetTable& table = *member.route->table;
    for (std::size_t place = 0; place < table.column_names.size(); ++place) {
      const std::string& name = table.column_names[place];
      if (table.source->columns[place].transient) transient.push_back(name);
      if (std::ranges::count(mapped, name) != 0) continue;
      mapped.push_back(name);
      if (std::ranges::count(table.written, place) != 0) written.push_back(name);
      if (!table.can_update(place)) fixed.push_back(name);
    }
    if (!std::ranges::is_permutation(names_of(table, table.key), key)) key.clear();
  }
  columns = mapped;
  std::erase_if(columns, [&](const std::string& name) { return std::ranges::count(transient, name) != 0; });
  if (!std::ranges::all_of(key, [&](const std::string& name) { return std::ranges::count(columns, name) != 0; }))
    key.clear();
  for (const std::size_t column : target->key) {
    if (top.mapper && top.mapper->is_constant(column) && !key.empty())
      constant_key.push_back(target->column_names[column]);
  }
  for (const Names* some : std::initializer_list<const Names*>{&written, &target->own_columns}) {
    for (const std::string& name : *some) {
      if (std::ranges::count(columns, name) + std::ranges::count(kept, name) == 0) kept.push_back(name);
    }
  }
  has_key = !key.empty();
  key_is_unique &= has_key;
  if (key.empty()) key = columns;
}

}  // namespace redogate::admin
