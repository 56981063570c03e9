#include "replicat/targets/postgres/types.h"

#include <fmt/core.h>

namespace redogate::replicat {
namespace {

// A row for each part, or one with NULLs. The kinds are those of TypeKind.
const char* parts_query() {
  static const std::string query = fmt::format(
      R"(SELECT CASE t.typtype WHEN 'e' THEN 1 WHEN 'c' THEN 3 WHEN 'r' THEN 4 WHEN 'm' THEN 5
                               ELSE CASE WHEN base.oid IS NULL THEN 0 ELSE 2 END END,
                t.typname, nullif(nspname, 'pg_catalog'), t.typdelim, part.name, base.oid, base.modifier
         FROM pg_catalog.pg_type t JOIN pg_catalog.pg_namespace n ON n.oid = t.typnamespace LEFT JOIN LATERAL (
                SELECT attname, atttypid, atttypmod, attnum FROM pg_catalog.pg_attribute
                WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped
                UNION ALL SELECT '', oid, -1, 0 FROM pg_catalog.pg_type WHERE oid = t.typelem AND typarray = t.oid
                UNION ALL SELECT '', rngsubtype, -1, 0 FROM pg_catalog.pg_range WHERE t.oid IN (rngtypid, rngmultitypid)
              ) part (name, type, modifier, number) ON true LEFT JOIN LATERAL {} base ON true
         WHERE t.oid = $1 ORDER BY part.number)",
      base_type_query("part.type", "part.modifier"));
  return query.c_str();
}

std::uint32_t add_type(postgres::Connection& connection, std::int64_t oid, TypeShape& shape,
                       std::map<std::int64_t, std::uint32_t>& places) {
  if (const auto known = places.find(oid); known != places.end()) return known->second;
  const postgres::Result found = connection.query_often(parts_query(), {std::to_string(oid)});
  if (found.rows() == 0) throw Error{Code::kTargetBusy, "a type of the target was dropped just now", ""};
  TypeNode type{static_cast<TypeKind>(found.integer(0, 0)), found.text(0, 1), found.text(0, 2), found.text(0, 3)[0]};
  for (int row = 0; row < found.rows() && !found.is_null(row, 5); ++row) {
    type.parts.push_back({found.text(row, 4), add_type(connection, found.integer(row, 5), shape, places),
                          static_cast<std::int32_t>(found.integer(row, 6))});
  }
  shape.push_back(std::move(type));
  return places[oid] = static_cast<std::uint32_t>(shape.size() - 1);
}

}  // namespace

std::string base_type_query(std::string_view type, std::string_view modifier) {
  return fmt::format(
      R"((WITH RECURSIVE chain AS (
            SELECT d.oid, d.typbasetype, greatest({1}, d.typtypmod) modifier FROM pg_catalog.pg_type d WHERE d.oid = {0}
            UNION ALL SELECT d.oid, d.typbasetype, greatest(chain.modifier, d.typtypmod)
            FROM pg_catalog.pg_type d JOIN chain ON d.oid = chain.typbasetype)
          SELECT chain.oid, chain.modifier FROM chain WHERE chain.typbasetype = 0))",
      type, modifier);
}

// format_type() leaves out a schema that is in the path.
std::string type_name_query(std::string_view type, std::string_view modifier) {
  return fmt::format(
      R"((SELECT CASE WHEN home.nspname <> 'pg_catalog' AND pg_catalog.pg_type_is_visible(coalesce(element.oid, named.oid))
                      THEN pg_catalog.quote_ident(home.nspname) || '.' ELSE '' END || pg_catalog.format_type(named.oid, {1})
          FROM pg_catalog.pg_type named JOIN pg_catalog.pg_namespace home ON home.oid = named.typnamespace
               LEFT JOIN pg_catalog.pg_type element ON element.oid = named.typelem AND element.typarray = named.oid
          WHERE named.oid = {0}))",
      type, modifier);
}

// Enums, arrays, ranges and composites have no class of their own, and use the built-in operators.
std::string operator_query(std::string_view base_type, Comparison comparison) {
  return fmt::format(
      R"(coalesce((SELECT pg_catalog.format('OPERATOR(%I.%s)', home.nspname, oprname)
                   FROM pg_catalog.pg_opclass JOIN pg_catalog.pg_am method ON method.oid = opcmethod
                        JOIN pg_catalog.pg_amop ON (amopfamily, amoplefttype, amoprighttype) = (opcfamily, opcintype, opcintype)
                        JOIN pg_catalog.pg_operator found ON found.oid = amopopr
                        JOIN pg_catalog.pg_namespace home ON home.oid = oprnamespace
                   WHERE {0} >= 16384 AND opcintype = {0} AND opcdefault AND amname = 'btree' AND amopstrategy = {1}),
                  'OPERATOR(pg_catalog.{2})'))",
      base_type, static_cast<int>(comparison), comparison == Comparison::kEqual ? '=' : '>');
}

TypeShape ask_type_shape(postgres::Connection& connection, std::uint32_t base_type) {
  TypeShape shape;
  std::map<std::int64_t, std::uint32_t> places;
  add_type(connection, base_type, shape, places);
  return shape;
}

}  // namespace redogate::replicat
