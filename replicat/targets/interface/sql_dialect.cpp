#include "replicat/targets/interface/sql_dialect.h"
#include <fmt/core.h>

namespace redogate::replicat {

std::vector<std::string> split_row_text(std::string_view text, char quote) {
  std::vector<std::string> values(1);
  bool is_quoted = false;
  for (const char c : text) {
    if (c == quote) is_quoted = !is_quoted;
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

std::string SqlDialect::update_from(const Aliased& table, const std::vector<std::string>& columns,
                                    const Aliased& other) const {
  std::vector<std::string> assignments;
  assignments.reserve(columns.size());
  for (const std::string& column : columns) assignments.push_back(fmt::format("{0} = {1}.{0}", column, other.alias));
  return fmt::format("UPDATE {} AS {} SET {} FROM {} AS {}", table.name, table.alias, join(assignments, ", "),
                     other.name, other.alias);
}

}  // namespace redogate::replicat
