#include "common/mapping/rules.h"

#include <array>

#include "common/base/text.h"

namespace redogate {
namespace {

bool names(const Expression& expression, std::string_view column) {
  const bool is_name = expression.kind == Expression::Kind::kName || expression.kind == Expression::Kind::kQuotedName;
  return (is_name && equal_ignoring_case(expression.text, column)) ||
         std::ranges::any_of(expression.arguments, [&](const Expression& inner) { return names(inner, column); });
}

}  // namespace

bool RowRules::mentions(std::string_view column) const {
  const auto assigns_it = [&](const Assignment& assignment) { return names(assignment.expression, column); };
  return (subset && names(*subset, column)) || std::ranges::any_of(tokens, assigns_it) ||
         (column_map && std::ranges::any_of(column_map->assignments, assigns_it)) ||
         std::ranges::any_of(filters, [&](const Filter& filter) { return names(filter.condition, column); });
}

bool RowRules::loses_column_by(const Ddl& ddl) const {
  if (ddl.effect == DdlEffect::kRenameColumn) return mentions(ddl.old_name);
  return ddl.effect == DdlEffect::kDropColumn && !ddl.table.columns.empty() && mentions(ddl.table.columns.front().name);
}

std::string_view to_string(Conflict conflict) {
  constexpr std::array kNames{"INSERTROWEXISTS", "UPDATEROWEXISTS", "UPDATEROWMISSING", "DELETEROWEXISTS",
                              "DELETEROWMISSING"};
  return kNames.at(static_cast<std::size_t>(conflict));
}

std::string_view to_string(Resolution::Method method) {
  constexpr std::array kNames{"OVERWRITE", "IGNORE", "DISCARD", "USEDELTA", "USEMAX", "USEMIN", "USEMAXEQ", "USEMINEQ"};
  return kNames.at(static_cast<std::size_t>(method));
}

}  // namespace redogate
