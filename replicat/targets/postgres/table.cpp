#include "replicat/targets/postgres/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "common/base/text.h"
#include "common/change/partition_bound.h"
#include "common/postgres/tables.h"
#include "replicat/targets/interface/binding.h"
#include "replicat/targets/postgres/row_checks.h"
#include "replicat/targets/postgres/search_path.h"
#include "replicat/targets/postgres/types.h"

namespace redogate::replicat {
namespace {

constexpr std::uint32_t kFirstUserOid = 16384;

constexpr const char* kTableQuery = R"(
  SELECT c.oid, relkind, coalesce(pg_catalog.pg_partition_root(c.oid)::oid, c.oid),
         EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = ANY (tree) AND tgenabled IN ('A', $3)) OR
           EXISTS (SELECT FROM pg_catalog.pg_rewrite WHERE ev_class = ANY (tree) AND ev_enabled IN ('A', $3)),
         EXISTS (SELECT FROM pg_catalog.pg_constraint WHERE conrelid = ANY (tree) AND contype = 'c') OR
           pg_catalog.pg_partition_root(c.oid) IS NOT NULL,
         EXISTS (SELECT FROM pg_catalog.pg_index WHERE indrelid = ANY (tree) AND NOT indimmediate)
  FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace,
       LATERAL (SELECT c.oid || ARRAY(SELECT relid::oid FROM pg_catalog.pg_partition_tree(c.oid)) tree OFFSET 0) below
  WHERE n.nspname = $1 AND c.relname = $2)";

// Function 1574 is nextval(). Printing each default to look for it would take time by the cube of the columns.
const char* column_query() {
  static const std::string query =
      fmt::format(R"(
  SELECT attname, attnum, base.oid, {}, atttypid <> base.oid, atttypmod, attnotnull,
         attgenerated <> '', attidentity = 'a', atthasdef OR attidentity <> '',
         coalesce((SELECT collisdeterministic FROM pg_catalog.pg_collation WHERE oid = attcollation), true),
         {},
         (SELECT coalesce(e.typname || '[]', t.typname) FROM pg_catalog.pg_type t
          LEFT JOIN pg_catalog.pg_type e ON e.typarray = t.oid AND e.oid = t.typelem WHERE t.oid = base.oid),
         attidentity <> '' OR EXISTS (SELECT FROM pg_catalog.pg_attrdef WHERE adrelid = attrelid AND adnum = attnum AND
                                      adbin::pg_catalog.text LIKE '%:funcid 1574 %'),
         base.modifier, {}, {},
         (SELECT ' COLLATE ' || attcollation::regcollation::text FROM pg_catalog.pg_type WHERE oid = atttypid AND typcollation <> attcollation),
         (SELECT typtype = 'e' FROM pg_catalog.pg_type WHERE oid = base.oid), {}
  FROM pg_catalog.pg_attribute, LATERAL {} base
  WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum)",
                  type_name_query("base.oid", "-1"), type_name_query("atttypid", "atttypmod"),
                  operator_query("base.oid", Comparison::kEqual), operator_query("base.oid", Comparison::kGreater),
                  type_name_query("base.oid", "base.modifier"), base_type_query("atttypid", "atttypmod"));
  return query.c_str();
}

constexpr const char* kSignatureQuery = R"(
  SELECT pg_catalog.concat((SELECT pg_catalog.count(*) FROM pg_catalog.pg_index WHERE indrelid = $1 AND NOT indimmediate), ',',
           pg_catalog.string_agg(pg_catalog.concat_ws(' ', attname, atttypid, atttypmod, attgenerated, ','), '' ORDER BY attnum))
  FROM pg_catalog.pg_attribute WHERE attrelid = $1 AND attnum > 0)";

constexpr const char* kDeferringQuery = R"(
  SELECT pg_catalog.format('SET CONSTRAINTS %s.%I DEFERRED', connamespace::regnamespace, conname)
  FROM pg_catalog.pg_constraint WHERE contype IN ('p', 'u', 'x') AND condeferrable AND NOT condeferred AND
       (conrelid = $1 OR conparentid = 0 AND conrelid IN (SELECT relid FROM pg_catalog.pg_partition_tree($1))))";

constexpr const char* kRelatedQuery = R"(
  SELECT DISTINCT coalesce(pg_catalog.pg_partition_root(other)::oid, other)
  FROM pg_catalog.pg_constraint, LATERAL (VALUES (conrelid, confrelid), (confrelid, conrelid)) link (own, other)
  WHERE contype = 'f' AND coalesce(pg_catalog.pg_partition_root(own)::oid, own) = $1)";

// For each level from the partition upward, its bound; for a default partition, those of all its parent's.
constexpr const char* kBoundQuery = R"(
  SELECT level, pg_catalog.pg_get_expr(bounded.relpartbound, 0)
  FROM pg_catalog.pg_partition_ancestors(pg_catalog.to_regclass($1)) WITH ORDINALITY above (relid, level)
       JOIN pg_catalog.pg_inherits own ON own.inhrelid = relid
       JOIN pg_catalog.pg_partitioned_table ON partrelid = own.inhparent,
       LATERAL (SELECT own.inhrelid UNION SELECT inhrelid FROM pg_catalog.pg_inherits
                WHERE partdefid = own.inhrelid AND inhparent = partrelid) member (id),
       LATERAL (SELECT relpartbound FROM pg_catalog.pg_class WHERE oid = member.id OFFSET 0) bounded)";

// The parts of the key of each partitioned table above it, from the nearest on.
const std::string kPartitionKeyQuery = fmt::format(R"(
  SELECT level - 1, partstrat, coalesce(attname, ''), coalesce(typname, ''),
         coalesce(CASE WHEN typbasetype <> 0 THEN typbasetype ELSE t.oid END >= 16384, false),
         CASE WHEN part.collation_id = 100 THEN {} ELSE (SELECT collname::text FROM pg_catalog.pg_collation WHERE oid = part.collation_id) END,
         (SELECT pg_catalog.string_agg(',' || enumlabel, '' ORDER BY enumsortorder) FROM pg_catalog.pg_enum WHERE enumtypid = t.oid),
         pg_catalog.current_setting('server_encoding')
  FROM pg_catalog.pg_partition_ancestors(pg_catalog.to_regclass($1)) WITH ORDINALITY above (relid, level)
       JOIN pg_catalog.pg_partitioned_table ON partrelid = relid AND level > 1
       CROSS JOIN ROWS FROM (pg_catalog.unnest(partattrs::int2[]), pg_catalog.unnest(partcollation::oid[]))
         WITH ORDINALITY part (number, collation_id, place)
       LEFT JOIN pg_catalog.pg_attribute ON attrelid = relid AND attnum = part.number
       LEFT JOIN pg_catalog.pg_type t ON t.oid = atttypid
  ORDER BY level, part.place)",
                                                   kDefaultCollationSql);

struct CatalogColumn {
  CatalogColumn(const postgres::Result& found, int row)
      : name{found.text(row, 0)},
        number{found.integer(row, 1)},
        base_type{static_cast<std::uint32_t>(found.integer(row, 2))},
        type_name{found.text(row, 3)},
        is_domain{found.boolean(row, 4)},
        type_modifier{found.integer(row, 5)},
        not_null{found.boolean(row, 6)},
        generated{found.boolean(row, 7)},
        always_identity{found.boolean(row, 8)},
        has_default{found.boolean(row, 9)},
        deterministic{found.boolean(row, 10)},
        declared_type{found.text(row, 11)},
        catalog_type_name{found.text(row, 12)},
        takes_numbers{found.boolean(row, 13)},
        base_modifier{static_cast<std::int32_t>(found.integer(row, 14))},
        equals{found.text(row, 15)},
        greater{found.text(row, 16)},
        collation{found.text(row, 17)},
        is_enum{found.boolean(row, 18)},
        unchecked_type{found.text(row, 19)} {}

  bool has_type_of(const ColumnDefinition& source) const {
    return base_type == static_cast<std::uint32_t>(source.type);
  }
  bool stores_unaltered(const ColumnDefinition& source) const {
    return has_type_of(source) && !is_domain && (type_modifier < 0 || type_modifier == source.type_modifier);
  }

  // An explicit cast to a shorter string cuts it, where writing it fails.
  bool may_be_cut(const ColumnDefinition& source) const {
    return base_modifier >= 0 && base_modifier != source.type_modifier;
  }
  bool has_values_of(const ColumnDefinition& source) const {
    return (has_type_of(source) || (source.type == ValueType::kOutputText && catalog_type_name == source.type_name)) &&
           deterministic && !may_be_cut(source) && !source.converted;
  }
  // Another type may have the same name. An array of a domain has the name of that domain.
  bool is_as_named(const ColumnDefinition& source) const {
    const bool is_enum_on_source = !source.shape.empty() && source.shape.back().kind == TypeKind::kEnum;
    return is_enum_on_source ? is_enum : base_type < kFirstUserOid;
  }
  bool tells_apart(const ColumnDefinition& source) const {
    using enum ValueType;
    const auto are_both = [&](std::initializer_list<ValueType> types) {
      return std::ranges::count(types, source.type) != 0 && std::ranges::count(types, ValueType{base_type}) != 0;
    };
    if (!deterministic) return false;
    if (are_both({kInt2, kInt4, kInt8}) || (are_both({kText, kVarchar}) && !may_be_cut(source))) return true;
    if (stores_unaltered(source) && is_equal_only_as_bytes(source)) return true;
    const bool is_enum_on_source = source.shape.size() == 1 && source.shape.front().kind == TypeKind::kEnum;
    return has_values_of(source) && (is_equal_only_as_bytes(source) || source.type == kNumeric || is_enum_on_source ||
                                     source.type_name == "inet" || source.type_name == "macaddr");
  }

  std::string name;
  std::int64_t number;
  std::uint32_t base_type;
  std::string type_name;
  bool is_domain;
  std::int64_t type_modifier;
  bool not_null, generated, always_identity, has_default, deterministic;
  std::string declared_type;
  std::string catalog_type_name;  // As the trail names types: int4[].
  bool takes_numbers;             // From a sequence.
  std::int32_t base_modifier;     // Its own, or else its domain's.
  std::string equals, greater, collation;
  bool is_enum;
  std::string unchecked_type;
};

std::string with_modifier(const std::string& type, std::int32_t modifier) {
  if (type == "char") return "\"char\"";
  const std::string bare = type.substr(type.rfind('.') + 1);  // It may have a schema.
  return type == "interval" ? type : type + modifier_text(bare, modifier);
}

}  // namespace

std::string describe_column(const PostgresTable& table, std::size_t column) {
  return fmt::format("column {} ({}) of target table {}", display_name(table.source->columns[column].name),
                     table.columns[column].stored_type, to_string(table.name));
}

std::string declared_type(const ColumnDefinition& column) {
  const std::string& name = column.type_name;
  if (!name.ends_with("[]")) return with_modifier(name, column.type_modifier);
  return with_modifier(name.substr(0, name.size() - 2), column.type_modifier) + "[]";
}

namespace {

std::string add_column_statement(const TableName& table, const ColumnDefinition& column) {
  return fmt::format("ALTER TABLE {} ADD {} {};", postgres::quoted_name(table), enclose(column.name, '"'),
                     declared_type(column));
}

// Returns whether the column's values name objects, as those of regclass do.
bool fit_column(postgres::Connection& connection, const CatalogColumn& column, std::size_t place,
                PostgresTable& table) {
  constexpr int kFirstWithInfiniteIntervals = 170000;
  const ColumnDefinition& source = table.source->columns[place];
  if (column.stores_unaltered(source) && source.type != ValueType::kInterval) return false;
  const TypeShape shape = is_value_type(column.base_type)
                              ? TypeShape{TypeNode{TypeKind::kScalar, column.catalog_type_name}}
                              : ask_type_shape(connection, column.base_type);
  ValueFit& fit = table.columns[place].fit;
  fit = {source, shape, column.base_modifier, connection.server_version() < kFirstWithInfiniteIntervals,
         describe_column(table, place)};
  table.tests_values |= fit.tests();
  return std::ranges::any_of(shape,
                             [](const TypeNode& type) { return type.schema.empty() && type.name.starts_with("reg"); });
}

// The trail's names of objects are those under this path. A trigger may need the rest of the session's.
void look_names_up_as_source(postgres::Connection& connection, bool has_triggers, PostgresTable& table) {
  const std::string own = connection.query("SHOW search_path").text(0, 0);
  const auto setting = [](const std::string& path) {
    return fmt::format("SELECT pg_catalog.set_config('search_path', {}, true)", enclose(path, '\''));
  };
  table.around_rows.add(setting(fmt::format("pg_catalog, public, {}", has_triggers && !own.empty() ? own : "pg_temp")),
                        setting(own));
  table.around_rows.before.push_back(narrowing_statement(true));
}

// Rows may pass through a duplicate, since what was one statement on the source can be several here.
void defer_keys(postgres::Connection& connection, bool triggers_fire, PostgresTable& table) {
  table.defers_keys = !triggers_fire;
  table.has_opaque_uniqueness = true;
  const postgres::Result found = connection.query_often(kDeferringQuery, {std::to_string(table.oid)});
  for (int row = 0; triggers_fire && row < found.rows(); ++row) table.around_rows.before.push_back(found.text(row, 0));
}

// Returns the most that the columns, indexes and checks allow.
ReorderPolicy bind_columns(postgres::Connection& connection, const TargetOptions& options, bool has_triggers,
                           bool has_checks, PostgresTable& table) {
  const postgres::Result found = connection.query_often(column_query(), {std::to_string(table.oid)});
  std::vector<CatalogColumn> columns;
  std::vector<std::string> names;
  names.reserve(static_cast<std::size_t>(found.rows()));
  for (int row = 0; row < found.rows(); ++row) names.push_back(columns.emplace_back(found, row).name);
  const std::vector<std::size_t> places = pair_columns(*table.source, table.name, names, add_column_statement);

  table.prints_as_source = true;
  ReorderPolicy reorder_policy = ReorderPolicy::kFold;
  const auto limit_if = [&](bool condition, ReorderPolicy limit) {
    reorder_policy = condition ? std::max(reorder_policy, limit) : reorder_policy;
  };
  PlacesByNumber by_number;
  bool names_objects = false;
  for (const ColumnDefinition& source : table.source->columns) {
    const auto place = static_cast<std::uint16_t>(table.columns.size());
    const CatalogColumn& column = columns[places[place]];
    const bool exact = column.stores_unaltered(source) && column.deterministic && is_equal_only_as_bytes(source);
    table.columns.push_back({enclose(column.name, '"'), column.type_name, column.declared_type,
                             column.has_type_of(source), column.base_type < kFirstUserOid, exact,
                             column.always_identity, column.generated, column.equals, column.greater});
    names_objects |= fit_column(connection, column, place, table);
    PostgresColumn& bound = table.columns.back();
    bound.has_sources_type = column.has_values_of(source);
    bound.tells_values_apart = column.tells_apart(source);
    bound.collation = column.collation;
    bound.unchecked_type = column.unchecked_type;
    if (bound.has_sources_type && !bound.fit.tests() && !bound.fit.must_print_back() && column.is_as_named(source))
      bound.binary_form = BinaryForm{source};
    table.column_names.push_back(table.columns.back().quoted_name);
    table.prints_as_source &= (source.type == ValueType::kOutputText ? column.catalog_type_name == source.type_name
                                                                     : column.has_type_of(source)) &&
                              (column.is_domain || column.type_modifier == source.type_modifier) &&
                              !table.columns.back().fit.respells();
    if (!column.generated) table.written.push_back(place);
    if (column.generated && !source.converted) table.computed.push_back(place);
    by_number[column.number] = place;
    const bool is_stricter = column.not_null && !source.not_null;
    if (is_stricter) table.checks.push_back(fmt::format("pg_catalog.num_nulls({}) = 0", bound.quoted_name));
    if (is_stricter || bound.fit.tests() || !column.stores_unaltered(source)) table.tested.push_back(place);
    limit_if(column.may_be_cut(source) || (column.generated && !source.generated), ReorderPolicy::kReorder);
    limit_if(source.key && !bound.tells_values_apart, ReorderPolicy::kKeepOrder);
  }
  for (std::size_t place = 0; place < columns.size(); ++place) {
    const CatalogColumn& column = columns[place];
    if (column.generated || std::ranges::count(places, place) != 0) continue;
    table.own_columns.push_back(enclose(column.name, '"'));
    table.may_refuse_inserts |= column.not_null && !column.has_default;
    limit_if(column.takes_numbers, ReorderPolicy::kKeepOrder);  // They are to be in the source's order.
    table.has_opaque_uniqueness |= column.takes_numbers;
    if (column.takes_numbers) table.partition = 0;  // The partitions share the sequence.
  }
  table.prints_as_source &= !names_objects;  // Their text depends on the search path.
  if (names_objects) look_names_up_as_source(connection, has_triggers, table);
  limit_if(true, examine_indexes(connection, by_number, options.commits_in_source_order, table));
  if (has_checks && reorder_policy == ReorderPolicy::kFold)
    limit_if(!read_row_checks(connection, by_number, table), ReorderPolicy::kReorder);
  std::ranges::sort(table.tested);
  return reorder_policy;
}

}  // namespace

std::unique_ptr<PostgresTable> describe_table(postgres::Connection& connection, const TableDefinition& source,
                                              const TableName& name, const TargetOptions& options,
                                              const TableName& notes) {
  const bool triggers_fire = !options.suppress_triggers;
  const postgres::Result found =
      connection.query_often(kTableQuery, {name.schema, name.table, triggers_fire ? "O" : "R"});
  if (found.rows() == 0) {
    throw Error{
        Code::kTargetTableMissing,
        fmt::format("target table {}, to which {} is mapped, does not exist in {}", to_string(name),
                    to_string(source.name), connection.description()),
        fmt::format(
            "Create it, and start the replicat again. MAPEXCLUDE {} would leave the source's table out of every MAP.",
            to_string(source.name))};
  }
  if (found.value(0, 1) != "r" && found.value(0, 1) != "p") {
    throw Error{Code::kTargetUnfit, fmt::format("target {} is not a table", to_string(name)), "Map to a table."};
  }
  auto table = std::make_unique<PostgresTable>();
  static std::atomic<std::uint64_t> bindings = 0;
  table->id = ++bindings;
  table->source = &source;
  table->name = name;
  table->key = key_columns(source);
  table->oid = static_cast<std::uint32_t>(found.integer(0, 0));
  table->quoted_name = postgres::quoted_name(name);
  table->partitioned = found.value(0, 1) == "p";
  table->sql_name = (table->partitioned ? "" : "ONLY ") + table->quoted_name;
  table->storage = static_cast<std::uint64_t>(found.integer(0, 2));
  table->type_signature = connection.query_often(kSignatureQuery, {std::to_string(table->oid)}).text(0, 0);
  Silence silence = found.boolean(0, 3) ? silence_of_table(connection, table->oid, source, notes) : Silence{};
  const bool has_triggers = silence.others_fire;
  table->access = access_to(connection, table->quoted_name, std::move(silence));
  if (!table->partitioned && table->storage != table->oid) table->partition = table->oid;
  table->reorder_policy = bind_columns(connection, options, has_triggers, found.boolean(0, 4), *table);
  table->may_refuse_inserts |= table->partitioned;  // It may have no partition for the row.
  // Such statements lock the table.
  table->has_opaque_uniqueness |= !table->access.bracket(TableAccess::Use::kWrite).empty();
  if (!options.commits_in_source_order) {
    const postgres::Result related = connection.query_often(kRelatedQuery, {std::to_string(table->storage)});
    for (int row = 0; row < related.rows(); ++row)
      table->related.push_back(static_cast<std::uint64_t>(related.integer(row, 0)));
  }
  if (has_triggers) table->reorder_policy = ReorderPolicy::kKeepAllOrder;
  if (found.boolean(0, 5)) defer_keys(connection, triggers_fire, *table);
  return table;
}

Presence look_for_table(postgres::Connection& connection, const TableName& name) {
  const postgres::Result found = connection.query_often(
      "SELECT c.oid IS NOT NULL, EXISTS (SELECT FROM pg_catalog.pg_index WHERE indrelid = c.oid AND indisunique) "
      "FROM pg_catalog.pg_namespace n LEFT JOIN pg_catalog.pg_class c ON relnamespace = n.oid AND relname = $2 "
      "WHERE nspname = $1",
      {name.schema, name.table});
  if (found.rows() == 0 || (!name.table.empty() && !found.boolean(0, 0))) return Presence::kMissing;
  return name.table.empty() || found.boolean(0, 1) ? Presence::kFit : Presence::kWithoutKey;
}

TargetShape ask_shape(postgres::Connection& connection, const TableName& name) {
  const postgres::Result found = connection.query_often(
      "SELECT attname, EXISTS (SELECT FROM pg_catalog.pg_constraint WHERE conrelid = attrelid AND contype = 'p' AND "
      "attnum = ANY (conkey)), atthasdef OR attidentity <> '' OR EXISTS (SELECT FROM pg_catalog.pg_type WHERE "
      "oid = atttypid AND typdefault IS NOT NULL) "
      "FROM pg_catalog.pg_attribute WHERE attrelid = pg_catalog.to_regclass($1) AND attnum > 0 AND NOT attisdropped "
      "ORDER BY attnum",
      {postgres::quoted_name(name)});
  TargetShape shape;
  for (int row = 0; row < found.rows(); ++row) {
    shape.columns.push_back(found.text(row, 0));
    if (found.boolean(row, 1)) shape.key.push_back(found.text(row, 0));
    if (found.boolean(row, 2)) shape.with_default.emplace_back(found.text(row, 0));
  }
  return shape;
}

std::vector<std::uint32_t> ask_partition_bounds(postgres::Connection& connection, const TableName& name) {
  const postgres::Result found = connection.query_often(kBoundQuery, {postgres::quoted_name(name)});
  std::vector<std::uint32_t> bounds;
  for (int row = 0; row < found.rows(); ++row) {
    const auto level = static_cast<std::size_t>(found.integer(row, 0));
    bounds.resize(std::max(bounds.size(), level));
    bounds[level - 1] += digest_of_bound(found.value(row, 1));
  }
  if (bounds.empty()) return bounds;
  const postgres::Result keys = connection.query_often(kPartitionKeyQuery.c_str(), {postgres::quoted_name(name)});
  std::vector<PartitionKeyPart> parts;
  for (int row = 0; row < keys.rows(); ++row) {
    parts.push_back({keys.text(row, 2), keys.text(row, 3), keys.boolean(row, 4), keys.text(row, 5), keys.text(row, 6)});
    if (row + 1 < keys.rows() && keys.integer(row + 1, 0) == keys.integer(row, 0)) continue;
    std::uint32_t& bound = bounds.at(static_cast<std::size_t>(keys.integer(row, 0)) - 1);
    const auto of_key =
        digest_of_partition_key(keys.value(row, 1).front(), std::exchange(parts, {}), keys.value(row, 7));
    bound = of_key ? bound + *of_key : 0;
  }
  return bounds;
}

// Columns may have been added.
const std::string& unaltered_query() {
  static const std::string query = fmt::format("SELECT WHERE pg_catalog.starts_with(({}), $2)", kSignatureQuery);
  return query;
}

bool PostgresTable::keeps_value_of(std::size_t column) const {
  const PostgresColumn& own = columns[column];
  const ColumnDefinition& definition = source->columns[column];
  const auto is_misprinted = [](const TypeNode& type) { return type.name == "xml" || type.name == "tsquery"; };
  if (own.fit.respells() || std::ranges::any_of(definition.shape, is_misprinted)) return false;
  return !definition.converted || (own.takes_wire_form && own.stored_type == own.type);
}

void check_is_unaltered(postgres::Connection& connection, const PostgresTable& table) {
  if (connection.query_often(unaltered_query().c_str(), {std::to_string(table.oid), table.type_signature}).rows() > 0)
    return;
  throw Error{Code::kTargetBusy,
              fmt::format("target table {} was altered, and is looked at again", to_string(table.name)), ""};
}

}  // namespace redogate::replicat
