#include "replicat/targets/interface/view_layout.h"

#include <fmt/core.h>

#include "replicat/targets/interface/feed_sql.h"

namespace redogate::replicat {

std::string ViewLayout::rows_from(const std::string& from, const std::string& also) const {
  SqlList numbers;
  while (is_summary && numbers.size() < keys.size()) numbers.push_back(std::to_string(numbers.size() + 1));
  return fmt::format("SELECT {} FROM {} AS {} WHERE ({}) AND {}{}", list_of(computed), from, alias, condition, also,
                     numbers.empty() ? "" : " GROUP BY " + list_of(numbers));
}

std::string ViewLayout::changes(const std::string& new_rows, const std::string& old_rows) const {
  return fmt::format("{} UNION ALL SELECT {} FROM ({}) AS gone", rows_from(new_rows), list_of(keys, each(others, "-")),
                     rows_from(old_rows));
}

std::string ViewLayout::takes_null_groups() const {
  const std::string has_null = keys.empty() ? "true" : join(each(keys, "", " IS NULL"), " OR ");
  return fmt::format("({0}) AND EXISTS (SELECT 1 FROM redogate_changes WHERE {0})", has_null);
}

std::string ViewLayout::put_back(const SqlList& totals) const {
  return fmt::format("INSERT INTO {} SELECT {} FROM redogate_all{}", storage, list_of(keys, totals),
                     keys.empty() ? "" : fmt::format(" GROUP BY {} HAVING sum(rows$) > 0", list_of(keys)));
}

std::string ViewLayout::inexact_sums(const std::string& doubt) {
  return fmt::format("SELECT 'a sum is not an exact number' FROM redogate_all WHERE {} LIMIT 1", doubt);
}

SqlList each(SqlList items, std::string_view before, std::string_view after) {
  for (std::string& item : items) item = fmt::format("{}{}{}", before, item, after);
  return items;
}

SqlList enclosed(SqlList names) {
  for (std::string& name : names) name = enclose(name, '"');
  return names;
}

std::string list_of(SqlList first, const SqlList& second) {
  first.insert(first.end(), second.begin(), second.end());
  return join(first, ", ");
}

void refuse_inexact_sums(std::string_view next_step) {
  refuse_view("it adds up values that are not exact numbers, so its sums would drift", next_step);
}

}  // namespace redogate::replicat
