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

// In halves, since SQLite limits the depth of an expression.
std::string concatenation(std::span<const std::string> parts) {
  if (parts.size() <= 1) return parts.empty() ? "''" : "quote(" + parts.front() + ")";
  return fmt::format("({} || ',' || {})", concatenation(parts.first(parts.size() / 2)),
                     concatenation(parts.subspan(parts.size() / 2)));
}

}  // namespace

void TablePair::choose_columns() {
  const replicat::Route& top =
      *std::ranges::max(members, {}, [](const Member& member) { return member.route->ancestor; }).route;
  target = top.table.get();
  columns = target->column_names;
  key = names_of(*target, target->key);
  key_is_unique = target->key_is_unique;
  for (const Member& member : members) {
    const replicat::TargetTable& table = *member.route->table;
    std::erase_if(columns, [&](const std::string& name) {
      const auto place =
          static_cast<std::size_t>(std::ranges::find(table.column_names, name) - table.column_names.begin());
      return place == table.column_names.size() || table.source->columns[place].transient;
    });
    for (const std::string& name : table.column_names) {
      if (std::ranges::count(mapped, name) == 0) mapped.push_back(name);
    }
    if (!std::ranges::is_permutation(names_of(table, table.key), key)) key.clear();
  }
  if (!std::ranges::all_of(key, [&](const std::string& name) { return std::ranges::count(columns, name) != 0; }))
    key.clear();
  for (const std::size_t column : target->key) {
    if (top.mapper && top.mapper->is_constant(column) && !key.empty())
      constant_key.push_back(target->column_names[column]);
  }
  key_is_unique &= !key.empty();
  if (key.empty()) key = columns;
  written = names_of(*target, target->written);
}

std::string text_of(const Names& columns, bool in_postgres, std::string_view table) {
  Names named = columns;
  for (std::string& name : named) name.insert(0, table.empty() ? "" : std::string{table} + '.');
  return in_postgres ? fmt::format(R"((ROW({})::text COLLATE "C"))", join(named, ", ")) : concatenation(named);
}

Names values_in(std::string_view text, bool in_postgres) {
  if (in_postgres) text = text.substr(1, text.size() - 2);
  Names values(1);
  bool is_quoted = false;
  for (const char c : text) {
    is_quoted ^= c == (in_postgres ? '"' : '\'');
    if (c == ',' && !is_quoted) {
      values.emplace_back();
    } else {
      values.back() += c;
    }
  }
  for (std::string& value : values) {
    if (value.empty()) value = "NULL";
  }
  return values;
}

}  // namespace redogate::admin
