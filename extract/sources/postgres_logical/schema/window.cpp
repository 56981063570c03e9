#include "extract/sources/postgres_logical/schema/window.h"

#include <algorithm>

#include "extract/sources/postgres_logical/schema/formulas.h"
#include "extract/sources/postgres_wal/dictionary/node_tree.h"
#include "extract/sources/postgres_wal/dictionary/type_resolver.h"

namespace redogate::extract::logical {
namespace {

using Doubt = std::string_view;  // Empty for none.

constexpr Doubt kRewritten = "DDL may have computed its rows anew";
constexpr Doubt kUnclearColumns = "its columns have changed in a way that its rows cannot be shown to fit";

Value off() { return Value::of({"\0", 1}); }

std::uint64_t key_of_column(const AttributeRow& column) {
  return row_key(column.table, static_cast<std::uint16_t>(column.number));
}

bool is_identity_index(const IndexRow& index) { return index.primary || index.replica_identity; }

// A value that was printed under the earlier one means the same under the later.
bool spells_alike(const StoredType* earlier, const StoredType* later) {
  if (earlier == nullptr || later == nullptr) return earlier == later;
  const auto type_of = [](const StoredColumn& field) { return field.type.get(); };
  return std::ranges::includes(later->labels, earlier->labels) &&
         spells_alike(earlier->element.get(), later->element.get()) &&
         std::ranges::equal(earlier->fields, later->fields, spells_alike, type_of, type_of);
}

class WindowPlanner {
 public:
  WindowPlanner(const SchemaState& state, const Relations& now, const Relations& later, bool is_at_mark)
      : state_{state}, ahead_{state.ahead.value()}, now_{now}, later_{later}, is_at_mark_{is_at_mark} {}

  Window plan() {
    std::map<Oid, Family> families;
    for (const ClassRow& table : before_.classes()) {
      const auto later = after_.find_class(table.oid);
      const bool is_table = table.kind == relkind::kTable || table.kind == relkind::kPartitionedTable;
      if (!is_table || !later || now_.rule_for(table) == nullptr) continue;
      const std::vector<ClassRow> ancestors = now_.ancestors_of(table);
      Family& family = families[ancestors.empty() ? table.oid : ancestors.back().oid];
      Doubt doubt = follow_columns(table, *later, family.edits);
      if (doubt.empty() && is_logged_table(*later)) doubt = doubt_of_table(table, *later);
      if (is_logged_table(*later)) family.members.push_back(table.oid);
      if (is_logged_table(*later) && !doubt.empty()) window_.doubts[table.oid] = doubt;
      const auto flow = state_.flows.find(table.oid);
      family.has_doubt |= !doubt.empty() || (flow != state_.flows.end() && flow->second == Flow::kStale);
    }
    // The columns of partitions and children can only change with their parent's.
    for (const auto& [root, family] : families) {
      if (!family.has_doubt) std::ranges::copy(family.edits, std::back_inserter(window_.early));
      if (!family.has_doubt || family.edits.empty()) continue;
      for (const Oid member : family.members) window_.doubts.emplace(member, kUnclearColumns);
    }
    if (has_retyped_) drop_views();
    add_labels_and_roles();
    drop_constraints();
    allow_nulls();
    put_in_order(window_.early);
    return std::move(window_);
  }

 private:
  struct Family {
    std::vector<Oid> members;
    Edits edits;
    bool has_doubt = false;
  };

  Doubt doubt_of_table(const ClassRow& table, const ClassRow& later) const {
    if (!is_logged_table(table)) return "it was unlogged";
    if (with_other_formulas_.contains(table.oid)) return "a function that its generated columns may use has changed";
    const std::vector<IndexRow> indexes = after_.rows_of<IndexRow>(table.oid);
    for (const IndexRow& key : before_.rows_of<IndexRow>(table.oid)) {
      const auto is_alike = [&](const IndexRow& index) {
        return index.index == key.index || (index.can_identify_rows() && index.key_columns == key.key_columns);
      };
      if (is_identity_index(key) && std::ranges::none_of(indexes, is_alike)) return "its key has changed";
    }
    if (!state_.flows.contains(table.oid) || later_.rule_for(later) == nullptr) return {};
    const Publishing& publishing = ahead_.publishing_of(table.oid);
    if (publishing.version != state_.current.publishing_of(table.oid).version)
      return "it may have been out of the publication";
    // The server lets a table be unlogged for a while, unless a publication lists it.
    if (is_at_mark_ && !publishing.is_listed && table.filenode != later.filenode &&
        !state_.truncated.contains(table.oid))
      return "it has a new file, and may have been unlogged";
    return {};
  }

  // Adds the edits that let the table take the later rows too.
  Doubt follow_columns(const ClassRow& table, const ClassRow& later, Edits& edits) {
    const std::vector<AttributeRow> columns = before_.columns_of(table.oid);
    const bool has_new_file = table.filenode != later.filenode;
    for (const Bytes row : after_.rows_of<Bytes>(table.oid, Catalog::kAttribute)) {
      const AttributeRow column{row};
      const auto earlier = before_.find_row(Catalog::kAttribute, key_of_column(column));
      if (has_new_file && (!earlier || may_be_recomputed(*earlier, row))) return kRewritten;
      if (earlier != row && std::ranges::any_of(columns, [&](const AttributeRow& other) {
            return other.name == column.name && other.number != column.number;
          }))
        return kUnclearColumns;
      if (const Doubt doubt = earlier ? follow_column(table, *earlier, row, edits) : add_column(row, edits);
          !doubt.empty())
        return doubt;
    }
    return {};
  }

  static Oid default_of(const Dictionary& dictionary, const AttributeRow& column) {
    const auto row = dictionary.find_row(Catalog::kDefault, key_of_column(column));
    return row ? DefaultRow{*row}.oid : 0;
  }

  // ALTER COLUMN TYPE writes the column's row, and makes its default anew. TRUNCATE leaves both alone. So does VACUUM
  // FULL, but for taking the value for older rows out of the first.
  bool may_be_recomputed(Bytes earlier_row, Bytes later_row) const {
    const AttributeRow earlier{earlier_row};
    const AttributeRow later{later_row};
    if (later.dropped || version_of_column(earlier_row) == version_of_column(later_row)) return false;
    return !earlier.missing_value || default_of(before_, earlier) == 0 ||
           default_of(before_, earlier) != default_of(after_, later);
  }

  Doubt add_column(Bytes row, Edits& edits) const {
    const AttributeRow column{row};
    if (column.dropped || column.generated != 0 || !provide_type(column.type, edits)) return kUnclearColumns;
    const std::string plain = with_field(Catalog::kAttribute, row, "attidentity", off());
    edits.push_back({Catalog::kAttribute, with_field(Catalog::kAttribute, plain, "attnotnull", off())});
    return {};
  }

  Doubt follow_column(const ClassRow& table, Bytes earlier_row, Bytes later_row, Edits& edits) {
    const AttributeRow earlier{earlier_row};
    const AttributeRow later{later_row};
    if (earlier.dropped) return {};
    if (later.dropped) {  // It gets NULL until it is dropped, and finds no row.
      const bool can_do_without = earlier.generated == 0 && earlier.identity == 0 &&
                                  before_.type(earlier.type).base == 0 &&
                                  (table.kind != relkind::kTable || now_.describe(table).definition->has_key());
      return can_do_without ? Doubt{} : kUnclearColumns;
    }
    if (earlier.generated != later.generated || (earlier.identity != 0 && !later.not_null)) return kUnclearColumns;
    if (earlier.type >= kFirstUserOid && earlier.type == later.type &&
        !spells_alike(types_before_.stored_type(earlier.type).get(), types_after_.stored_type(later.type).get()))
      return "a type of its columns prints its values differently now";
    if (std::tie(earlier.type, earlier.type_modifier) == std::tie(later.type, later.type_modifier)) return {};
    // With no new file, the stored values are the same.
    if (!provide_type(later.type, edits)) return kUnclearColumns;
    std::string row{earlier_row};
    for (const std::string_view field : {"atttypid", "atttypmod", "attcollation", "attstorage"})
      row = with_field(Catalog::kAttribute, row, field, field_of(Catalog::kAttribute, later_row, field));
    if (may_allow_null(earlier, later)) row = with_field(Catalog::kAttribute, row, "attnotnull", off());
    edits.push_back({Catalog::kAttribute, std::move(row)});
    has_retyped_ = true;
    return {};
  }

  // Of new types, only an enum needs nothing else.
  bool provide_type(Oid oid, Edits& edits) const {
    if (before_.find<TypeRow>(oid)) return true;
    const TypeRow type = after_.type(oid);
    const auto has_its_name = [&](const auto& entry) { return NamedRow{entry.second}.name == type.name; };
    if (type.is_array ? !provide_type(type.element, edits)
                      : type.kind != typtype::kEnum || !before_.find_row(Catalog::kNamespace, row_key(type.schema)) ||
                            std::ranges::any_of(before_.rows(Catalog::kType), has_its_name))
      return false;
    for (const Catalog catalog : {Catalog::kType, Catalog::kEnum}) {
      for (const Bytes row : after_.rows_of<Bytes>(oid, catalog)) edits.push_back({catalog, std::string{row}});
    }
    return true;
  }

  // The server changes no type of a column that a view reads.
  void drop_views() {
    for (const ClassRow& view : before_.classes()) {
      if ((view.kind == relkind::kView || view.kind == relkind::kMaterializedView) && !after_.find_class(view.oid))
        remove_rows_of(before_, view.oid, window_.early);
    }
  }

  // A renamed label comes early too. The tables that use it are in doubt, and take no rows meanwhile.
  void add_labels_and_roles() {
    for (const auto& [key, row] : after_.rows(Catalog::kEnum)) {
      if (before_.find<TypeRow>(first_of_key(key)) && before_.find_row(Catalog::kEnum, key) != row)
        window_.early.push_back({Catalog::kEnum, row});
    }
    for (const auto& [key, row] : after_.rows(Catalog::kRole)) {
      if (!before_.find_row(Catalog::kRole, key)) window_.early.push_back({Catalog::kRole, row});
    }
  }

  // Keys stay, since rows are found by them.
  void drop_constraints() {
    std::set<Oid> kept_indexes;
    std::set<Oid> in_use;  // By the constraints that stay.
    for (const auto& [key, row] : before_.rows(Catalog::kIndex)) {
      if (is_identity_index(IndexRow{row})) kept_indexes.insert(IndexRow{row}.index);
    }
    for (const auto& [key, row] : before_.rows(Catalog::kConstraint)) {
      const ConstraintRow constraint{row};
      const bool has_owner = after_.find_class(constraint.table) || after_.find<TypeRow>(constraint.domain);
      const bool is_loose = has_owner && !kept_indexes.contains(constraint.index);
      if (!after_.find_row(Catalog::kConstraint, key) && (is_loose || constraint.kind == contype::kForeignKey)) {
        window_.early.push_back({Catalog::kConstraint, row, true});
      } else if (constraint.index != 0) {
        in_use.insert(constraint.index);
      }
    }
    for (const auto& [key, row] : before_.rows(Catalog::kIndex)) {
      const IndexRow index{row};
      if (after_.find_row(Catalog::kIndex, key) || !after_.find_class(index.table) ||
          kept_indexes.contains(index.index) || in_use.contains(index.index))
        continue;
      window_.early.push_back({Catalog::kIndex, row, true});
      remove_rows_of(before_, index.index, window_.early);
      for (const Oid child : before_.referring_to(Catalog::kInherits, index.index)) {
        window_.early.push_back({Catalog::kInherits,
                                 std::string{before_.find_row(Catalog::kInherits, row_key(child, index.index)).value()},
                                 true});
      }
    }
  }

  bool may_allow_null(const AttributeRow& column, const AttributeRow& later) const {
    return column.not_null && !later.not_null && column.identity == 0 &&
           std::ranges::none_of(before_.rows_of<IndexRow>(column.table), [&](const IndexRow& index) {
             return is_identity_index(index) && std::ranges::count(index.key_columns, column.number) != 0;
           });
  }

  void allow_nulls() {
    std::set<std::uint64_t> edited;
    for (const Edit& edit : window_.early) {
      if (edit.catalog == Catalog::kAttribute) edited.insert(row_key(edit.catalog, edit.row));
    }
    for (const auto& [key, row] : before_.rows(Catalog::kAttribute)) {
      const auto later = after_.find_row(Catalog::kAttribute, key);
      if (!later || *later == row || edited.contains(key)) continue;
      if (may_allow_null(AttributeRow{row}, AttributeRow{*later}))
        window_.early.push_back({Catalog::kAttribute, with_field(Catalog::kAttribute, row, "attnotnull", off())});
    }
    for (const auto& [key, row] : before_.rows(Catalog::kType)) {
      const auto later = TypeRow{row}.not_null ? after_.find<TypeRow>(first_of_key(key)) : std::nullopt;
      if (later && !later->not_null)
        window_.early.push_back({Catalog::kType, with_field(Catalog::kType, row, "typnotnull", off())});
    }
  }

  const SchemaState& state_;
  const Reading& ahead_;
  const Dictionary& before_ = state_.current.dictionary;
  const Dictionary& after_ = ahead_.dictionary;
  const Relations& now_;
  const Relations& later_;
  bool is_at_mark_;
  TypeResolver types_before_{before_};
  TypeResolver types_after_{after_};
  std::set<Oid> with_other_formulas_ = tables_whose_formulas_may_change(state_.current, edits_between(before_, after_));
  bool has_retyped_ = false;
  Window window_;
};

}  // namespace

Window plan_window(const SchemaState& state, const Relations& now, const Relations& later, bool is_at_mark) {
  return WindowPlanner{state, now, later, is_at_mark}.plan();
}

bool has_left_capture(const SchemaState& state, const Relations& later, const Relation& table, const TableName& name) {
  if (name == table.name) return false;
  const auto row = state.ahead.value().dictionary.find_class(table.table);
  const auto takes_it = [&](const TableRule& rule) { return rule.pattern.matches(name); };
  return (row ? later.rule_for(*row) == nullptr : table.ancestors.empty()) &&
         (any_matches(later.selection().excluded, name) || std::ranges::none_of(later.selection().included, takes_it));
}

// DETACH comes late, and yet lets more rows in: into that partition, and into the default one.
bool may_get_rows_out_of_bounds(const SchemaState& state, const Relations& later, const Relation& table) {
  const Dictionary& before = state.current.dictionary;
  const Dictionary& after = state.ahead.value().dictionary;
  const auto has_moved = [&](Oid partition) {
    const auto row = after.find_class(partition);
    return !row || row->partition_bound != before.find_class(partition).value().partition_bound ||
           after.parents_of(partition).at(0).parent != before.parents_of(partition).at(0).parent;
  };
  const auto has_wider_bounds = [&](Oid level) {
    const ClassRow row = before.find_class(level).value();
    if (!row.is_partition) return false;
    if (!parse_node_tree(row.partition_bound).flag("is_default")) return has_moved(level);
    return std::ranges::any_of(before.referring_to(Catalog::kInherits, before.parents_of(level).at(0).parent),
                               has_moved);
  };
  const auto row = after.find_class(table.table);
  return row && later.rule_for(*row) != nullptr &&
         (has_wider_bounds(table.table) || std::ranges::any_of(table.ancestors, has_wider_bounds));
}

}  // namespace redogate::extract::logical
