#include "common/mysql/schema/table.h"

#include <algorithm>

#include "common/base/text.h"

namespace redogate::mysql {

const Column* Table::column(std::string_view wanted) const {
  const auto found =
      std::ranges::find_if(columns, [&](const Column& some) { return equal_ignoring_case(some.name, wanted); });
  return found == columns.end() ? nullptr : &*found;
}

const Column* Table::counter() const {
  const auto found = std::ranges::find_if(columns, &Column::counts);
  return found == columns.end() || found->type.kind != Kind::kInteger ? nullptr : &*found;
}

const Index* Table::key() const {
  const auto is_required = [&](const std::string& its_name) {
    const Column* const part = column(its_name);
    return part != nullptr && part->not_null && part->type.kind != Kind::kText;
  };
  auto found = std::ranges::find(indexes, kPrimary, &Index::name);
  if (found == indexes.end()) {
    found = std::ranges::find_if(indexes, [&](const Index& index) {
      return index.is_unique && !index.has_prefix && !index.is_special &&
             std::ranges::all_of(index.columns, is_required);
    });
  }
  return found == indexes.end() ? nullptr : &*found;
}

bool has_name(const Names& names, std::string_view wanted) {
  return std::ranges::any_of(names, [&](const std::string& name) { return equal_ignoring_case(name, wanted); });
}

ColumnDefinition column_in_trail(const Column& column, std::size_t place) {
  ColumnDefinition definition = column_in_trail(column.name, column.type, place);
  definition.mysql_type = column.declaration();
  return definition;
}

}  // namespace redogate::mysql
