#include "common/postgres/schema/object_finder.h"

#include <fmt/core.h>

#include <map>

#include "common/base/text.h"
#include "common/postgres/schema/catalog_ids.h"

namespace redogate::postgres {
namespace {

// Each kind has its catalog, and a query that takes all of these parameters.
using Lookup = std::pair<std::uint32_t, std::string>;

Lookup lookup(std::uint32_t catalog, std::string_view rows_where) {
  return {catalog, fmt::format(R"(
    WITH asked AS (SELECT (SELECT oid FROM pg_namespace WHERE nspname = $1) home, $2::name called, $3::text whole, $4::text[] given)
    SELECT (SELECT o.oid FROM {} LIMIT 1) FROM asked)",
                               rows_where)};
}

Lookup lookup_in_schema(std::uint32_t catalog, const char* rows, const char* prefix, std::string_view more = "true") {
  return lookup(catalog,
                fmt::format("{0} o WHERE {1}name = called AND {1}namespace = home AND {2}", rows, prefix, more));
}

std::map<std::string, Lookup> make_lookups() {
  using namespace catalog;
  const auto of_method = [](const char* column) {
    return fmt::format("{} = (SELECT oid FROM pg_am WHERE quote_ident(amname) = given[1])", column);
  };
  std::map<std::string, Lookup> lookups{
      {"SCHEMA", lookup(kSchema, "pg_namespace o WHERE oid = home")},
      {"INDEX",
       lookup(kRelation,
              "pg_index JOIN pg_class o ON oid = indexrelid WHERE indrelid = to_regclass(whole) AND relname = called")},
      {"DEFAULT", lookup(kDefault,
                         "pg_attrdef o JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum "
                         "WHERE adrelid = to_regclass(whole) AND attname = called")},
      {"CONSTRAINT", lookup(kConstraint, "pg_constraint o WHERE conrelid = to_regclass(whole) AND conname = called")},
      {"DOMAIN CONSTRAINT",
       lookup(kConstraint, "pg_constraint o WHERE contypid = to_regtype(whole) AND conname = called")},
      {"TRIGGER", lookup(kTrigger, "pg_trigger o WHERE tgrelid = to_regclass(whole) AND tgname = called")},
      {"POLICY", lookup(kPolicy, "pg_policy o WHERE polrelid = to_regclass(whole) AND polname = called")},
      {"RULE", lookup(kRule, "pg_rewrite o WHERE ev_class = to_regclass(whole) AND rulename = called")},
      {"STATISTICS", lookup_in_schema(kStatistics, "pg_statistic_ext", "stx")},
      {"COLLATION", lookup_in_schema(kCollation, "pg_collation", "coll")},
      {"CONVERSION", lookup_in_schema(kConversion, "pg_conversion", "con")},
      {"OPERATOR",
       lookup_in_schema(kOperator, "pg_operator", "opr",
                        "oprleft = CASE given[1] WHEN 'NONE' THEN 0 ELSE to_regtype(nullif(given[1], 'NONE'))::oid END "
                        "AND oprright = to_regtype(given[2])")},
      {"OPERATOR CLASS", lookup_in_schema(kOperatorClass, "pg_opclass", "opc", of_method("opcmethod"))},
      {"OPERATOR FAMILY", lookup_in_schema(kOperatorFamily, "pg_opfamily", "opf", of_method("opfmethod"))},
      {"TEXT SEARCH CONFIGURATION", lookup_in_schema(kTextSearchConfiguration, "pg_ts_config", "cfg")},
      {"TEXT SEARCH DICTIONARY", lookup_in_schema(kTextSearchDictionary, "pg_ts_dict", "dict")},
      {"TEXT SEARCH PARSER", lookup_in_schema(kTextSearchParser, "pg_ts_parser", "prs")},
      {"TEXT SEARCH TEMPLATE", lookup_in_schema(kTextSearchTemplate, "pg_ts_template", "tmpl")},
      {"CAST",
       lookup(kCast, "pg_cast o WHERE castsource = to_regtype(given[1]) AND casttarget = to_regtype(given[2])")},
      {"TRANSFORM", lookup(kTransform,
                           "pg_transform o JOIN pg_language l ON l.oid = trflang "
                           "WHERE trftype = to_regtype(given[1]) AND lanname = called")},
      {"EXTENSION", lookup(kExtension, "pg_extension o WHERE extname = called")},
      {"LANGUAGE", lookup(kLanguage, "pg_language o WHERE lanname = called")},
      {"ACCESS METHOD", lookup(kAccessMethod, "pg_am o WHERE amname = called")},
      {"EVENT TRIGGER", lookup(kEventTrigger, "pg_event_trigger o WHERE evtname = called")},
      {"FOREIGN DATA WRAPPER", lookup(kForeignDataWrapper, "pg_foreign_data_wrapper o WHERE fdwname = called")},
      {"SERVER", lookup(kForeignServer, "pg_foreign_server o WHERE srvname = called")},
      {"USER MAPPING", lookup(kUserMapping,
                              "(SELECT umid AS oid, * FROM pg_user_mappings) o WHERE quote_ident(srvname) = given[1] "
                              "AND CASE umuser WHEN 0 THEN '' ELSE usename END = called")},
      {"DEFAULT PRIVILEGES",
       lookup(kDefaultPrivileges,
              "pg_default_acl o WHERE pg_get_userbyid(defaclrole) = called AND "
              "defaclobjtype::text = given[1] AND defaclnamespace = CASE $1 WHEN '' THEN 0 ELSE home END")}};
  for (const char* kind : {"TABLE", "FOREIGN TABLE", "VIEW", "MATERIALIZED VIEW", "SEQUENCE"})
    lookups[kind] = lookup_in_schema(kRelation, "pg_class", "rel");
  // The server moves an array type out of the way of a new type.
  for (const char* kind : {"TYPE", "DOMAIN"})
    lookups[kind] = lookup_in_schema(kType, "pg_type", "typ",
                                     "NOT EXISTS (SELECT FROM pg_type WHERE oid = o.typelem AND typarray = o.oid)");
  // to_regtype() fails for a shell type, so a type with a schema goes by its name.
  for (const char* kind : {"FUNCTION", "PROCEDURE", "AGGREGATE", "ROUTINE"}) {
    lookups[kind] = lookup_in_schema(kRoutine, "pg_proc", "pro", R"(pronargs = cardinality(given) AND NOT EXISTS (
      SELECT FROM generate_series(1, pronargs) place, parse_ident(given[place], false) parts
      WHERE proargtypes[place - 1] IS DISTINCT FROM CASE WHEN cardinality(parts) = 1 OR parts[1] = 'pg_catalog'
        THEN to_regtype(given[place])::oid
        ELSE (SELECT CASE WHEN right(given[place], 1) = ']' THEN typarray ELSE y.oid END FROM pg_type y
              JOIN pg_namespace n ON n.oid = typnamespace WHERE nspname = parts[1]::name AND typname = parts[2]::name) END))");
  }
  return lookups;
}

std::string text_array(const std::vector<SqlText>& elements, const NameMapper& names) {
  std::vector<std::string> quoted;
  for (const SqlText& element : elements) {
    std::string& text = quoted.emplace_back("\"");
    for (const char c : element.render(names)) text.append(c == '"' || c == '\\' ? "\\" : "") += c;
    text += '"';
  }
  return "{" + join(quoted, ",") + "}";
}

constexpr const char* kMemberQuery = R"(
  SELECT nspname FROM (
    SELECT tableoid, oid, typnamespace FROM pg_type WHERE typname = $2 UNION ALL
    SELECT tableoid, oid, pronamespace FROM pg_proc WHERE proname = $2 UNION ALL
    SELECT tableoid, oid, relnamespace FROM pg_class WHERE relname = $2 UNION ALL
    SELECT tableoid, oid, oprnamespace FROM pg_operator WHERE oprname = $2 UNION ALL
    SELECT tableoid, oid, opcnamespace FROM pg_opclass WHERE opcname = $2 UNION ALL
    SELECT tableoid, oid, opfnamespace FROM pg_opfamily WHERE opfname = $2 UNION ALL
    SELECT tableoid, oid, collnamespace FROM pg_collation WHERE collname = $2 UNION ALL
    SELECT tableoid, oid, cfgnamespace FROM pg_ts_config WHERE cfgname = $2 UNION ALL
    SELECT tableoid, oid, dictnamespace FROM pg_ts_dict WHERE dictname = $2 UNION ALL
    SELECT tableoid, oid, prsnamespace FROM pg_ts_parser WHERE prsname = $2 UNION ALL
    SELECT tableoid, oid, tmplnamespace FROM pg_ts_template WHERE tmplname = $2) member (class, id, home)
  JOIN pg_depend ON classid = class AND objid = id AND deptype = 'e' JOIN pg_namespace n ON n.oid = home
  ORDER BY nspname <> $1, nspname LIMIT 1)";

}  // namespace

std::optional<ObjectAddress> find_object(Connection& connection, const Definition& definition,
                                         const NameMapper& names) {
  static const std::map<std::string, Lookup> lookups = make_lookups();
  const bool is_of_domain = definition.table.kind == ObjectName::Kind::kType;
  const auto entry = lookups.find(is_of_domain ? "DOMAIN " + definition.kind : definition.kind);
  if (entry == lookups.end()) throw SqlError{"0A000", "this release knows no objects of kind " + definition.kind};
  const auto& [catalog, query] = entry->second;
  const TableName name = definition.name.name.schema.empty() ? definition.name.name : names(definition.name);
  const std::string table = definition.table.name.table.empty() ? "" : SqlText{definition.table}.render(names);
  const Result found =
      connection.query_often(query.c_str(), {name.schema, name.table, table, text_array(definition.arguments, names)});
  if (found.is_null(0, 0)) return std::nullopt;
  return ObjectAddress{catalog, static_cast<std::uint32_t>(found.integer(0, 0))};
}

TableName find_member_of_extension(Connection& connection, const TableName& name) {
  const Result found = connection.query_often(kMemberQuery, {name.schema, name.table});
  return found.rows() == 0 ? name : TableName{found.text(0, 0), name.table};
}

}  // namespace redogate::postgres
