#include "admin/migration/stray_tables.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/postgres/tables.h"

namespace redogate::admin {
namespace {

using ParentsOf = std::multimap<TableName, TableName>;

std::vector<TableName> tables_above(const ParentsOf& parents, const TableName& table) {
  std::vector<TableName> all{table};
  for (std::size_t next = 0; next < all.size(); ++next) {
    const auto [first, end] = parents.equal_range(all[next]);
    for (auto link = first; link != end; ++link) {
      if (std::ranges::count(all, link->second) == 0) all.push_back(link->second);
    }
  }
  all.erase(all.begin());
  return all;
}

// The source's tables, by their names on the target.
struct SourceFamilies {
  explicit SourceFamilies(const Sides& sides) {
    const postgres::TextRows found = sides.source.survey(postgres::Survey::kTables, {});
    ParentsOf parents;
    for (const auto& row : found) {
      if (!row.at(2).empty()) parents.emplace(TableName{row[0], row[1]}, TableName{row[2], row.at(3)});
    }
    for (const auto& row : found) {
      TableDefinition table{{row[0], row[1]}, {}};
      table.ancestors = tables_above(parents, table.name);
      for (const TableName& above : table.ancestors)
        links.emplace(sides.target_name(table.name), sides.target_name(above));
      for (const auto& [rule, name, ancestor] : sides.destinations_of(table)) {
        if (ancestor == 0 && !rule->source.has_wildcard()) named_outright.insert(name);
        // Under a condition or a constant, the table's other rows may be another replicat's.
        if (rule->rows.filters.empty() && !rule->rows.subset && !rule->rows.column_map &&
            is_named(sides.options.tables, table) && !sides.is_excluded(table))
          mapped.insert(ancestor == 0 ? name : sides.target_name(table.name));
      }
    }
  }

  std::set<std::pair<TableName, TableName>> links;  // From a table to each above it.
  std::set<TableName> mapped;
  std::set<TableName> named_outright;
};

}  // namespace

Findings find_stray_tables(Sides& sides, const std::set<std::string>& compared) {
  ParentsOf parents;
  std::set<TableName> partitioned;
  for (const auto& row : sides.sql().query(postgres::survey_query(postgres::Survey::kTables))) {
    if (!row[2].empty()) parents.emplace(TableName{row[0], row[1]}, TableName{row[2], row[3]});
    if (row[4] == "p") partitioned.insert({row[2], row[3]});
  }
  Findings findings;
  if (parents.empty()) return findings;
  const SourceFamilies source{sides};
  for (const auto& link : parents) {
    const TableName& child = link.first;
    const TableName& parent = link.second;
    if (!source.mapped.contains(parent) || source.links.contains(link) || source.named_outright.contains(child))
      continue;
    const std::vector<TableName> above = tables_above(parents, child);
    const auto covers_it = [&](const TableName& name) {
      return sides.is_excluded(name) || (partitioned.contains(name) && compared.contains(to_string(name)));
    };
    if (sides.is_excluded(child) || std::ranges::any_of(above, covers_it)) continue;
    const std::string title = "TABLE " + to_string(child);
    const auto obstacle = obstacle_to([&] {
      if (sides.sql().query("SELECT 1 FROM " + postgres::quoted_name(child) + " LIMIT 1").empty()) return;
      findings.add({title, fmt::format("is a {} of {} only on the target, and has rows",
                                       partitioned.contains(parent) ? "partition" : "child", to_string(parent))});
    });
    if (obstacle) findings.add({title, "is not compared: " + *obstacle});
  }
  return findings;
}

}  // namespace redogate::admin
