#include "extract/setup/table_checks.h"

#include <fmt/core.h>

#include <algorithm>

#include "extract/dictionary/relations.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kMostWarningsAtStart = 50;

void check_table(const Relation& relation, bool must_be_fit, Findings& findings) {
  if (!relation.unsupported_columns.empty()) {
    (must_be_fit ? findings.errors : findings.warnings).emplace_back(unsupported_columns_error(relation).what());
  } else if (relation.definition->old_row == OldRow::kNotLogged) {
    findings.warnings.push_back(no_old_row_warning(relation.name));
  } else if (relation.toggles->whole_rows_asked_for && relation.definition->old_row != OldRow::kWhole) {
    findings.warnings.push_back(fmt::format(
        "whole old rows are asked for, but the log has only the key of {0}. Next step: run ALTER TABLE {0} REPLICA "
        "IDENTITY FULL;",
        to_string(relation.name)));
  }
}

// Returns the rules that match no table.
std::vector<TableRule> check_each_table(const Dictionary& dictionary, const TableSelection& selection, bool adding,
                                        Findings& findings) {
  Relations relations{dictionary, selection};
  std::vector<TableRule> unmatched = selection.included;
  for (const ClassRow& table : dictionary.classes()) {
    const bool holds_rows = table.kind == 'r' || table.kind == 'm';
    if ((!holds_rows && table.kind != 'p') || table.persistence == 't') continue;
    const TableName name = dictionary.name_of(table);
    std::erase_if(unmatched, [&](const TableRule& rule) { return rule.pattern.matches(name); });
    const TableRule* rule = holds_rows ? relations.rule_for(table) : nullptr;
    if (rule == nullptr) continue;
    if (table.kind == 'm' || table.persistence == 'u') {
      findings.warnings.push_back(fmt::format("{} is not captured: it is {}.", to_string(name),
                                              table.kind == 'm' ? "a materialized view" : "an unlogged table"));
    } else {
      check_table(*relations.with_oid(table.oid), adding || !rule->pattern.has_wildcard(), findings);
    }
  }
  return unmatched;
}

std::string no_match_warning(const TableRule& rule) {
  return fmt::format("{}: TABLE {} matches no table yet.", rule.place, rule.pattern.text());
}

}  // namespace

Findings check_tables(const Dictionary& dictionary, const TableSelection& selection) {
  Findings findings;
  for (const TableRule& rule : check_each_table(dictionary, selection, true, findings)) {
    findings.warnings.push_back(no_match_warning(rule));
  }
  return findings;
}

Findings check_tables_at_start(const Dictionary& dictionary, const TableSelection& selection,
                               const std::function<bool(const TableName&)>& is_known) {
  Findings findings;
  for (const TableRule& rule : check_each_table(dictionary, selection, false, findings)) {
    if (rule.pattern.has_wildcard() || is_known(rule.pattern.fill_in({}))) {
      findings.warnings.push_back(no_match_warning(rule));
    } else {
      findings.errors.push_back(fmt::format(
          "{}: table {} does not exist on the source. Mend the name; a table that is still to come needs a wildcard.",
          rule.place, rule.pattern.text()));
    }
  }
  if (const std::size_t count = findings.warnings.size(); count > kMostWarningsAtStart) {
    findings.warnings.resize(kMostWarningsAtStart);
    findings.warnings.push_back(
        fmt::format("{} more warnings about tables are left out.", count - kMostWarningsAtStart));
  }
  return findings;
}

}  // namespace redogate::extract
