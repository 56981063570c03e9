#include "replicat/targets/postgres/indexes.h"

#include <algorithm>
#include <set>
#include <sstream>

#include "common/change/unique_index.h"
#include "replicat/targets/interface/binding.h"

namespace redogate::replicat {
namespace {

// A partition's copy of its parent's index is left out; one of its own counts as another index.
constexpr const char* kIndexQuery = R"(
  SELECT indisunique, indisexclusion, indrelid <> $1, indisvalid, indimmediate, indexprs IS NOT NULL, indpred IS NOT NULL,
         EXISTS (SELECT FROM pg_catalog.pg_collation WHERE oid = ANY (indcollation) AND NOT collisdeterministic),
         pg_catalog.to_jsonb(i) @> '{"indnullsnotdistinct": true}', relname,
         pg_catalog.array_to_string(indkey[0:indnkeyatts - 1], ' '),
         (SELECT pg_catalog.string_agg(refobjsubid::text, ' ') FROM pg_catalog.pg_depend
          WHERE classid = '1259' AND objid = indexrelid AND refclassid = '1259' AND refobjid = indrelid AND refobjsubid > 0)
  FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class c ON c.oid = indexrelid
  WHERE (indrelid = $1 OR NOT c.relispartition) AND
        indrelid = ANY (ARRAY(SELECT relid::oid FROM pg_catalog.pg_partition_tree($1)) || $1::oid))";

struct CatalogIndex {
  CatalogIndex(const postgres::Result& found, int row, const PlacesByNumber& places)
      : is_unique{found.boolean(row, 0)},
        is_exclusion{found.boolean(row, 1)},
        is_of_partition{found.boolean(row, 2)},
        is_valid{found.boolean(row, 3)},
        is_immediate{found.boolean(row, 4)},
        has_expressions{found.boolean(row, 5)},
        is_partial{found.boolean(row, 6)},
        folds_text{found.boolean(row, 7)},
        nulls_not_distinct{found.boolean(row, 8)},
        name{found.text(row, 9)} {
    has_all_columns = read_places(found.text(row, 10), places, columns);
    const bool is_bare = !has_expressions && !is_partial;
    if (!read_places(found.text(row, is_bare ? 10 : 11), places, inputs)) inputs.clear();
  }

  bool is_plain() const { return is_unique && !is_of_partition && has_all_columns && !folds_text; }

  bool is_unique, is_exclusion, is_of_partition, is_valid, is_immediate, has_expressions, is_partial, folds_text,
      nulls_not_distinct;
  std::string name;
  Columns columns;  // Those of its key, up to the first that is an expression or the target's own.
  bool has_all_columns = false;
  Columns inputs;  // All that it reads; none unless the source has them all.
};

UniqueColumns unique_columns(const PostgresTable& table, Columns columns) {
  std::ranges::sort(columns, {}, [&](std::size_t column) { return table.columns[column].quoted_name; });
  std::string names;
  for (const std::size_t column : columns) names += table.columns[column].quoted_name;
  return {std::hash<std::string>{}(names), std::move(columns)};
}

bool is_on_source_too(const PostgresTable& table, const CatalogIndex& index) {
  if (!index.is_unique || index.is_exclusion || index.is_of_partition || !index.is_immediate || index.folds_text ||
      index.inputs.empty())
    return false;
  UniqueIndex described{{}, index.nulls_not_distinct, index.has_expressions || index.is_partial ? index.name : ""};
  for (const std::size_t column : index.inputs) {
    if (!table.columns[column].has_sources_type && !table.columns[column].tells_values_apart) return false;
    described.columns.push_back(table.source->columns[column].name);
  }
  return std::ranges::count(table.source->other_unique, digest_of(std::move(described))) != 0;
}

// Without a key, only a column that is equal as bytes is looked up by its value.
void note_use_for_searching(const CatalogIndex& index, const Columns& locating, std::set<std::uint16_t>& indexed,
                            PostgresTable& table) {
  if (!index.is_valid || index.is_partial) return;
  if (index.is_of_partition) table.is_searched_by_scan = false;
  for (const std::uint16_t column : index.is_of_partition ? Columns{} : index.columns) {
    if (!std::ranges::binary_search(locating, column) ||
        (table.key.empty() && !table.columns[column].equal_only_if_identical))
      break;
    table.is_searched_by_scan = false;
    indexed.insert(column);
  }
}

}  // namespace

bool read_places(const std::string& numbers, const PlacesByNumber& places, Columns& columns) {
  std::istringstream list{numbers};
  for (std::int64_t number = 0; list >> number;) {
    if (!places.contains(number)) return false;
    if (std::ranges::count(columns, places.at(number)) == 0) columns.push_back(places.at(number));
  }
  return true;
}

ReorderPolicy examine_indexes(postgres::Connection& connection, const PlacesByNumber& places,
                              bool commits_in_source_order, PostgresTable& table) {
  bool must_keep_order = false;
  std::set<std::uint16_t> indexed;
  std::set<std::uint16_t> in_other_unique;
  table.is_searched_by_scan = true;
  const Columns locating = locating_columns(table);
  const postgres::Result found = connection.query_often(kIndexQuery, {std::to_string(table.oid)});
  for (int row = 0; row < found.rows(); ++row) {
    const CatalogIndex index{found, row, places};
    note_use_for_searching(index, locating, indexed, table);
    if (!index.is_unique && !index.is_exclusion) continue;
    const bool on_key = index.is_plain() && index.is_valid && index.is_immediate && !index.is_partial &&
                        std::ranges::is_permutation(index.columns, table.key);
    if (on_key) {
      table.leading_key_column = index.columns.front();
      table.key_is_unique = true;
    } else if (is_on_source_too(table, index)) {
      in_other_unique.insert(index.inputs.begin(), index.inputs.end());
      // Rows with the same inputs are those that are likely to compete. Any others are found out by the target, which
      // helps only if the later one cannot have committed by then.
      if (commits_in_source_order) {
        table.unique.push_back(unique_columns(table, index.inputs));
        continue;
      }
    } else {
      must_keep_order = true;
    }
    const auto is_told_apart = [&](std::size_t column) { return table.columns[column].tells_values_apart; };
    if (index.is_plain() && !index.nulls_not_distinct && std::ranges::all_of(index.columns, is_told_apart)) {
      table.unique.insert(on_key ? table.unique.begin() : table.unique.end(), unique_columns(table, index.columns));
    } else {
      table.has_opaque_uniqueness = true;
    }
  }
  table.is_plain_heap = table.key.empty() && table.unique.empty() && !table.has_opaque_uniqueness;
  table.indexed.assign(indexed.begin(), indexed.end());
  table.in_other_unique.assign(in_other_unique.begin(), in_other_unique.end());
  return must_keep_order || !table.key_is_unique ? ReorderPolicy::kKeepOrder : ReorderPolicy::kFold;
}

}  // namespace redogate::replicat
