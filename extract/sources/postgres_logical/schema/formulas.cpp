#include "extract/sources/postgres_logical/schema/formulas.h"

#include <algorithm>

#include "extract/sources/postgres_wal/dictionary/node_tree.h"

namespace redogate::extract::logical {
namespace {

// Any large number counts as an OID, but for those that are known to be none.
bool names_users_object(const Node& node) {
  const auto names_one = [&](const Node& item) {
    if (item.label.ends_with("typmod") || item.label == "location" || item.label == "constvalue") return false;
    const bool is_number = !item.word.empty() && item.word.find_first_not_of("0123456789") == Bytes::npos;
    return is_number ? std::stoull(std::string{item.word}) >= kFirstUserOid : names_users_object(item);
  };
  return std::ranges::any_of(node.items, names_one);
}

// bytea, the floats, and the geometric types, which are made of floats.
bool prints_by_setting(const Node& node) {
  constexpr std::array kTypes{"17", "700", "701", "600", "601", "602", "603", "604", "628", "718"};
  const auto is_such_type = [&](const Node& field) {
    return field.label.ends_with("type") && std::ranges::count(kTypes, field.word) != 0;
  };
  return (node.word == "COERCEVIAIO" && std::ranges::any_of(node["arg"].items, is_such_type)) ||
         std::ranges::any_of(node.items, prints_by_setting);
}

// One immutable function may call any other, and no catalog says which.
bool changes_meaning(const Dictionary& dictionary, const Edit& edit) {
  if (edit.catalog != Catalog::kFunction && edit.catalog != Catalog::kNamespace && edit.catalog != Catalog::kOperator)
    return false;
  const auto earlier = dictionary.find_row(edit.catalog, row_key(edit.catalog, edit.row));
  if (!earlier) return false;
  const auto differs_in = [&](std::string_view field) {
    return field_of(edit.catalog, *earlier, field).bytes != field_of(edit.catalog, edit.row, field).bytes;
  };
  if (edit.catalog == Catalog::kNamespace) return differs_in("nspname");
  if (edit.catalog == Catalog::kOperator) return differs_in("oprnamespace");
  return FunctionRow{*earlier}.immutable &&
         (edit.removed ||
          std::ranges::any_of(std::array{"proname", "pronamespace", "prosrc", "prosqlbody"}, differs_in));
}

}  // namespace

bool GeneratedColumn::is_built_in() const {
  return column.type < kFirstUserOid && column.collation < kFirstUserOid &&
         !names_users_object(parse_node_tree(formula.expression));
}

bool GeneratedColumn::depends_on_session() const { return prints_by_setting(parse_node_tree(formula.expression)); }

std::vector<GeneratedColumn> generated_columns(const Dictionary& dictionary) {
  std::vector<GeneratedColumn> columns;
  for (const auto& [key, row] : dictionary.rows(Catalog::kDefault)) {
    const auto attribute = dictionary.find_row(Catalog::kAttribute, key);
    if (attribute && AttributeRow{*attribute}.generated == attgenerated::kStored)
      columns.push_back({AttributeRow{*attribute}, DefaultRow{row}});
  }
  return columns;
}

std::set<Oid> tables_whose_formulas_may_change(const Reading& reading, const Edits& edits) {
  std::set<Oid> tables;
  if (reading.sends_generated ||
      std::ranges::none_of(edits, [&](const Edit& edit) { return changes_meaning(reading.dictionary, edit); }))
    return tables;
  for (const GeneratedColumn& generated : generated_columns(reading.dictionary)) {
    if (!generated.is_built_in()) tables.insert(generated.column.table);
  }
  return tables;
}

}  // namespace redogate::extract::logical
