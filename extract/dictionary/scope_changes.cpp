#include "extract/dictionary/scope_changes.h"

#include <fmt/core.h>

#include <map>

namespace redogate::extract {
namespace {

struct Standing {
  TableName name;
  bool logged;
  bool selected;
  std::map<std::pair<std::size_t, std::int16_t>, std::string> left_out{};  // Of each trail, by COLS or COLSEXCEPT.

  bool captured() const { return logged && selected; }
};

Standing standing_of(const Dictionary& dictionary, const Relations& relations, Oid oid) {
  const ClassRow table = dictionary.find_class(oid).value();
  const std::vector<const TableRule*> rules = relations.rules_for(table);
  Standing standing{dictionary.name_of(table), table.persistence == 'p', !rules.empty()};
  for (const TableRule* rule : rules) {
    if (rule->columns.names.empty()) continue;
    for (const AttributeRow& column : dictionary.columns_of(oid)) {
      if (!column.dropped && !rule->columns.keeps(column.name))
        standing.left_out[{rule->trail, column.number}] = column.name;
    }
  }
  return standing;
}

// Going on would put values in the trail that are to stay out, or have a target drop those that it has.
void check_same_columns(const Standing& before, const Standing& after) {
  for (const bool comes_in : {true, false}) {
    for (const auto& [number, name] : (comes_in ? before : after).left_out) {
      if ((comes_in ? after : before).left_out.contains(number)) continue;
      throw Error{Code::kScopeChanged,
                  fmt::format("a change of name or of parent would {} column {} of {} {} the trail, since COLS and "
                              "COLSEXCEPT go by name",
                              comes_in ? "bring" : "take", display_name(name),
                              to_string((comes_in ? before : after).name), comes_in ? "into" : "out of"),
                  "Make the parameters say the same of the old name and of the new one, and start the extract again."};
    }
  }
}

bool is_plain_table(const ClassRow& table) {
  return (table.kind == 'r' || table.kind == 'p') && table.rewrite_of == 0 && table.persistence != 't';
}

std::vector<Oid> tables_touched(const Dictionary& dictionary, Catalog catalog, Bytes row) {
  std::vector<Oid> touched;
  if (catalog == Catalog::kClass) {
    const ClassRow after{row};
    const auto before = dictionary.find_class(after.oid);
    const auto facts = [](const ClassRow& table) {
      return std::tuple{table.name, table.schema, table.persistence, table.is_partition};
    };
    if (before && is_plain_table(*before) && facts(*before) != facts(after)) touched.push_back(after.oid);
  } else if (catalog == Catalog::kAttribute) {
    const AttributeRow after{row};
    const auto before = dictionary.find_row(catalog, row_key(catalog, row));
    const auto table = before && !after.dropped && AttributeRow{*before}.name != after.name
                           ? dictionary.find_class(after.table)
                           : std::nullopt;
    if (table && is_plain_table(*table)) touched.push_back(table->oid);
  } else if (catalog == Catalog::kNamespace && dictionary.is_changed_by(catalog, row)) {
    for (const ClassRow& table : dictionary.classes()) {
      if (table.schema == NamedRow{row}.oid && is_plain_table(table)) touched.push_back(table.oid);
    }
  }
  return touched;
}

// A composite's text has no names, so a target whose type has other fields would take each value for another's.
std::optional<std::string> dropped_field_warning(const Dictionary& dictionary, Catalog catalog, Bytes row) {
  if (catalog != Catalog::kAttribute) return std::nullopt;
  const AttributeRow field{row};
  const auto type = field.dropped ? dictionary.find_class(field.table) : std::nullopt;
  if (!type || type->kind != 'c' || !dictionary.is_changed_by(catalog, row)) return std::nullopt;
  return fmt::format(
      "type {} lost a field, and its values reach a target by the order of their fields. Next step: if a captured "
      "table uses it, give the target's type the same fields.",
      to_string(dictionary.name_of(*type)));
}

}  // namespace

std::vector<std::string> put_and_watch_scope(Dictionary& dictionary, const Relations& relations, Catalog catalog,
                                             Bytes row, bool with_ddl) {
  std::vector<std::pair<Oid, Standing>> watched;
  for (const Oid table : tables_touched(dictionary, catalog, row))
    watched.emplace_back(table, standing_of(dictionary, relations, table));
  std::vector<std::string> warnings;
  if (auto warning = dropped_field_warning(dictionary, catalog, row); warning && !with_ddl)
    warnings.push_back(std::move(*warning));
  dictionary.put(catalog, row);
  for (const auto& [table, before] : watched) {
    const Standing after = standing_of(dictionary, relations, table);
    if (before.captured() && after.captured()) check_same_columns(before, after);
    if (before.captured() == after.captured()) continue;
    if (with_ddl && !before.logged && after.logged) continue;  // Its rows are loaded afresh.
    const std::string how = before.logged != after.logged ? (after.logged ? "became logged" : "became unlogged")
                            : before.name != after.name   ? "was renamed to " + to_string(after.name)
                                                          : "was attached or detached as a partition";
    warnings.push_back(fmt::format(
        "table {} {}, and {}", to_string(before.name), how,
        after.captured()
            ? "is captured from here on. The trail lacks its earlier changes. Next step: copy it to the target afresh."
            : "is no longer captured, also not in transactions that are still open. Next step: if it is still "
              "wanted, have a TABLE statement take it in and copy it afresh."));
  }
  return warnings;
}

std::optional<std::string> lost_partition_warning(const Dictionary& dictionary, const Relations& relations,
                                                  const InheritsRow& link) {
  const auto partition = dictionary.find_class(link.child);
  const auto parent = dictionary.find_class(link.parent);
  if (!partition || !parent || parent->kind != 'p' || relations.rule_for(*partition) == nullptr) return std::nullopt;
  return fmt::format(
      "partition {} was dropped or detached from {}. Next step: do the same on the target, or delete its rows there.",
      to_string(dictionary.name_of(*partition)), to_string(dictionary.name_of(*parent)));
}

}  // namespace redogate::extract
