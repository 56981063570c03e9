#include <fmt/core.h>

#include "common/postgres/schema/catalog_queries.h"
#include "common/postgres/schema/table_statement.h"

namespace redogate::postgres {
namespace {

std::string operator_name(const std::string& id) {
  return fmt::format(
      "(SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname) FROM pg_operator WHERE oid = {})", id);
}

std::string method_name(const std::string& id) {
  return fmt::format("(SELECT quote_ident(amname) FROM pg_am WHERE oid = {})", id);
}

std::string base_type() {
  return fmt::format(
      R"(concat('CREATE TYPE ', q, ' (INTERNALLENGTH = ', CASE WHEN o.typlen < 0 THEN 'VARIABLE' ELSE o.typlen::text END,
      {}, {}, {}, {}, {}, {}, {}, {}, CASE WHEN o.typbyval THEN ', PASSEDBYVALUE' END,
      ', ALIGNMENT = ', CASE o.typalign WHEN 'c' THEN 'char' WHEN 's' THEN 'int2' WHEN 'i' THEN 'int4' ELSE 'double' END,
      ', STORAGE = ', CASE o.typstorage WHEN 'p' THEN 'plain' WHEN 'e' THEN 'external' WHEN 'm' THEN 'main' ELSE 'extended' END,
      ', CATEGORY = ', quote_literal(o.typcategory::text), CASE WHEN o.typispreferred THEN ', PREFERRED = true' END,
      ', DEFAULT = ' || quote_literal(o.typdefault), ', ELEMENT = ' || format_type(nullif(o.typelem, 0), NULL),
      ', DELIMITER = ', quote_literal(o.typdelim::text), CASE WHEN o.typcollation <> 0 THEN ', COLLATABLE = true' END, ')'))",
      function_setting("INPUT", "o.typinput"), function_setting("OUTPUT", "o.typoutput"),
      function_setting("RECEIVE", "o.typreceive"), function_setting("SEND", "o.typsend"),
      function_setting("TYPMOD_IN", "o.typmodin"), function_setting("TYPMOD_OUT", "o.typmodout"),
      function_setting("ANALYZE", "o.typanalyze"), function_setting("SUBSCRIPT", "o.typsubscript"));
}

std::string range_type() {
  return fmt::format(R"((SELECT concat('CREATE TYPE ', q, ' AS RANGE (SUBTYPE = ', format_type(rngsubtype, NULL),
      ', MULTIRANGE_TYPE_NAME = ', format_type(rngmultitypid, NULL), ', SUBTYPE_OPCLASS = ' || {},
      (SELECT ', COLLATION = ' || rngcollation::regcollation FROM pg_type WHERE oid = rngsubtype AND typcollation <> rngcollation),
      {}, {}, ')') FROM pg_range WHERE rngtypid = o.oid))",
                     name_in("pg_opclass", "opc", "rngsubopc AND NOT opcdefault"),
                     function_setting("CANONICAL", "rngcanonical"), function_setting("SUBTYPE_DIFF", "rngsubdiff"));
}

CatalogQuery types() {
  const std::string domain = R"(concat('CREATE DOMAIN ', q, ' AS ', format_type(o.typbasetype, o.typtypmod),
      (SELECT ' COLLATE ' || o.typcollation::regcollation FROM pg_type WHERE oid = o.typbasetype AND typcollation <> o.typcollation),
      (SELECT ' CONSTRAINT ' || quote_ident(conname) FROM pg_constraint
       WHERE contypid = o.oid AND contype = 'n' AND conname::text <> o.typname || '_not_null' LIMIT 1),
      CASE WHEN o.typnotnull THEN ' NOT NULL' END))";
  return {
      .id = catalog::kType,
      .rows = "pg_type",
      .kind = "CASE o.typtype WHEN 'd' THEN 'DOMAIN' ELSE 'TYPE' END",
      .schema = "o.typnamespace",
      .name = "o.typname",
      .create = fmt::format(R"(CASE o.typtype WHEN 'd' THEN {} WHEN 'b' THEN {} WHEN 'r' THEN {}
            WHEN 'e' THEN (SELECT format('CREATE TYPE %s AS ENUM (%s)', q, string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder))
                           FROM pg_enum WHERE enumtypid = o.oid)
            WHEN 'c' THEN (SELECT format('CREATE TYPE %s AS (%s)', q, string_agg(quote_ident(a.attname) || ' ' || {}, ', ' ORDER BY a.attnum))
                           FROM pg_attribute a WHERE a.attrelid = o.typrelid AND NOT a.attisdropped)
            ELSE 'CREATE TYPE ' || q END)",
                            domain, base_type(), range_type(), kColumnType),
      .stand_in = "CASE WHEN o.typtype IN ('b', 'r', 'p') THEN 'CREATE TYPE ' || q WHEN o.typtype = 'd' THEN " +
                  domain + " END",
      .owner = "o.typowner",
      .acl = "coalesce(o.typacl, acldefault('T', o.typowner))",
      .can_run_code = "o.typtype = 'd' AND o.typdefaultbin IS NOT NULL",
      .properties = {property_if("o.typtype = 'd' AND o.typdefaultbin IS NOT NULL", "default", "'ALTER DOMAIN ' || q",
                                 "' SET DEFAULT ' || pg_get_expr(o.typdefaultbin, 0)", "' DROP DEFAULT'")}};
}

// The settings of an aggregate's final function; with "M", those of its moving mode.
std::string final_function(const std::string& mode, const std::string& prefix) {
  return fmt::format(R"({2}, CASE WHEN {1}finalextra THEN ', {0}FINALFUNC_EXTRA' END,
      CASE WHEN {1}finalfn::oid <> 0 THEN ', {0}FINALFUNC_MODIFY = ' ||
        CASE {1}finalmodify WHEN 'r' THEN 'READ_ONLY' WHEN 's' THEN 'SHAREABLE' ELSE 'READ_WRITE' END END)",
                     mode, prefix, function_setting(mode + "FINALFUNC", prefix + "finalfn"));
}

std::string aggregate() {
  return fmt::format(R"((SELECT concat('CREATE OR REPLACE AGGREGATE ', q, '(',
      CASE o.pronargs WHEN 0 THEN '*' ELSE pg_get_function_arguments(o.oid) END, ') (STYPE = ', format_type(aggtranstype, NULL),
      {}, {}, {}, {}, {}, {}, {}, {}, ', SSPACE = ' || nullif(aggtransspace, 0), ', INITCOND = ' || quote_literal(agginitval),
      ', MSTYPE = ' || format_type(nullif(aggmtranstype, 0), NULL), ', MSSPACE = ' || nullif(aggmtransspace, 0),
      ', MINITCOND = ' || quote_literal(aggminitval), ', SORTOP = ' || {}, CASE aggkind WHEN 'h' THEN ', HYPOTHETICAL' END,
      CASE o.proparallel WHEN 's' THEN ', PARALLEL = SAFE' WHEN 'r' THEN ', PARALLEL = RESTRICTED' END, ')')
    FROM pg_aggregate WHERE aggfnoid = o.oid))",
                     function_setting("SFUNC", "aggtransfn"), function_setting("COMBINEFUNC", "aggcombinefn"),
                     function_setting("SERIALFUNC", "aggserialfn"), function_setting("DESERIALFUNC", "aggdeserialfn"),
                     function_setting("MSFUNC", "aggmtransfn"), function_setting("MINVFUNC", "aggminvtransfn"),
                     final_function("", "agg"), final_function("M", "aggm"), operator_name("aggsortop"));
}

CatalogQuery routines() {
  return {
      .id = catalog::kRoutine,
      .rows = "pg_proc",
      .kind = "CASE o.prokind WHEN 'p' THEN 'PROCEDURE' WHEN 'a' THEN 'AGGREGATE' ELSE 'FUNCTION' END",
      .schema = "o.pronamespace",
      .name = "o.proname",
      .arguments = "(SELECT string_agg(format_type(id, NULL), ',') FROM unnest(o.proargtypes) id)",
      .create = "CASE o.prokind WHEN 'a' THEN " + aggregate() + " ELSE rtrim(pg_get_functiondef(o.oid), E'\\n') END",
      .owner = "o.proowner",
      .acl = "coalesce(o.proacl, acldefault('f', o.proowner))",
      .can_run_code = R"(o.prosqlbody IS NOT NULL OR o.proargdefaults IS NOT NULL OR EXISTS (SELECT FROM pg_aggregate
            WHERE aggfnoid = o.oid AND greatest(aggtranstype, aggmtranstype) >= 16384 AND coalesce(agginitval, aggminitval) IS NOT NULL))"};
}

// One without a function is a placeholder, which the operator that names it makes by itself.
CatalogQuery operators() {
  const std::string name = "format('%I.%s', n.nspname, o.oprname)";
  const std::string arguments =
      "coalesce(format_type(nullif(o.oprleft, 0), NULL), 'NONE') || ',' || format_type(o.oprright, NULL)";
  const std::string alter = fmt::format("format('ALTER OPERATOR %s (%s) SET ', {}, {})", name, arguments);
  return {.id = catalog::kOperator,
          .rows = "pg_operator",
          .condition = "o.oprcode::oid <> 0",
          .kind = "'OPERATOR'",
          .schema = "o.oprnamespace",
          .name = "o.oprname",
          .arguments = arguments,
          .create = fmt::format(R"(concat('CREATE OPERATOR ', {}, ' (FUNCTION = ', o.oprcode,
              ', LEFTARG = ' || format_type(nullif(o.oprleft, 0), NULL), ', RIGHTARG = ', format_type(o.oprright, NULL),
              ', COMMUTATOR = ' || {}, ', NEGATOR = ' || {}, CASE WHEN o.oprcanhash THEN ', HASHES' END,
              CASE WHEN o.oprcanmerge THEN ', MERGES' END, ')'))",
                                name, operator_name("o.oprcom"), operator_name("o.oprnegate")),
          .owner = "o.oprowner",
          .properties = {property_if("o.oprrest::oid <> 0", "restrict", alter, "format('(RESTRICT = %s)', o.oprrest)",
                                     "'(RESTRICT = NONE)'"),
                         property_if("o.oprjoin::oid <> 0", "join", alter, "format('(JOIN = %s)', o.oprjoin)",
                                     "'(JOIN = NONE)'")}};
}

// The operators and functions that are tied to `o`, a row of this catalog: how each is dropped, and how added.
std::string members_of(std::uint32_t catalog) {
  return fmt::format(R"((
    SELECT format('OPERATOR %s (%s, %s)', amopstrategy, format_type(amoplefttype, NULL), format_type(amoprighttype, NULL)),
           concat('OPERATOR ', amopstrategy, ' ', amopopr::regoperator, ' FOR ORDER BY ' || {1})
    FROM pg_depend JOIN pg_amop m ON m.oid = objid WHERE classid = 2602 AND refclassid = {0} AND refobjid = o.oid
      AND m.amopsortfamily <> o.oid
    UNION ALL
    SELECT slot, slot || ' ' || amproc::regprocedure
    FROM pg_depend JOIN pg_amproc m ON m.oid = objid,
         format('FUNCTION %s (%s, %s)', amprocnum, format_type(amproclefttype, NULL), format_type(amprocrighttype, NULL)) slot
    WHERE classid = 2603 AND refclassid = {0} AND refobjid = o.oid) members (slot, member))",
                     catalog, name_in("pg_opfamily", "opf", "amopsortfamily"));
}

CatalogQuery operator_families() {
  const std::string family = "'OPERATOR FAMILY ' || q || ' USING ' || " + method_name("o.opfmethod");
  return {.id = catalog::kOperatorFamily,
          .rows = "pg_opfamily",
          .kind = "'OPERATOR FAMILY'",
          .schema = "o.opfnamespace",
          .name = "o.opfname",
          .arguments = method_name("o.opfmethod"),
          .create = "'CREATE ' || " + family,
          .stand_in = "'CREATE ' || " + family,
          .owner = "o.opfowner",
          .properties = {fmt::format("SELECT slot, head || ' ADD ' || member, head || ' DROP ' || slot, "
                                     "head || ' DROP ' || slot || '; ' || head || ' ADD ' || member "
                                     "FROM {}, concat('ALTER ', {}) head",
                                     members_of(catalog::kOperatorFamily), family)}};
}

// STORAGE is always given, since the list may not be empty. It means nothing if it is the class's own type.
CatalogQuery operator_classes() {
  return {.id = catalog::kOperatorClass,
          .rows = "pg_opclass",
          .kind = "'OPERATOR CLASS'",
          .schema = "o.opcnamespace",
          .name = "o.opcname",
          .arguments = method_name("o.opcmethod"),
          .create = fmt::format(R"(concat('CREATE OPERATOR CLASS ', q, CASE WHEN o.opcdefault THEN ' DEFAULT' END,
              ' FOR TYPE ', format_type(o.opcintype, NULL), ' USING ', {}, ' FAMILY ', {},
              ' AS STORAGE ', format_type(coalesce(nullif(o.opckeytype, 0), o.opcintype), NULL),
              (SELECT string_agg(', ' || member, '' ORDER BY slot COLLATE "C") FROM {})))",
                                method_name("o.opcmethod"), name_in("pg_opfamily", "opf", "o.opcfamily"),
                                members_of(catalog::kOperatorClass)),
          .owner = "o.opcowner"};
}

CatalogQuery casts() {
  return {.id = catalog::kCast,
          .rows = "pg_cast",
          .kind = "'CAST'",
          .arguments = "format_type(o.castsource, NULL) || ',' || format_type(o.casttarget, NULL)",
          .create =
              R"(concat('CREATE CAST (', format_type(o.castsource, NULL), ' AS ', format_type(o.casttarget, NULL), ') ',
              CASE o.castmethod WHEN 'f' THEN 'WITH FUNCTION ' || o.castfunc::regprocedure WHEN 'i' THEN 'WITH INOUT' ELSE 'WITHOUT FUNCTION' END,
              CASE o.castcontext WHEN 'a' THEN ' AS ASSIGNMENT' WHEN 'i' THEN ' AS IMPLICIT' END))"};
}

CatalogQuery transforms() {
  return {.id = catalog::kTransform,
          .rows = "pg_transform",
          .joins = "JOIN pg_language l ON l.oid = o.trflang",
          .kind = "'TRANSFORM'",
          .name = "l.lanname",
          .arguments = "format_type(o.trftype, NULL)",
          .create =
              R"(format('CREATE OR REPLACE TRANSFORM FOR %s LANGUAGE %I (%s)', format_type(o.trftype, NULL), l.lanname,
              concat_ws(', ', 'FROM SQL WITH FUNCTION ' || nullif(o.trffromsql::oid, 0)::regprocedure,
                        'TO SQL WITH FUNCTION ' || nullif(o.trftosql::oid, 0)::regprocedure)))"};
}

// The column that has the locale differs from version to version.
CatalogQuery collations() {
  return {.id = catalog::kCollation,
          .rows = "pg_collation",
          .joins = "CROSS JOIN to_jsonb(o) j",
          .kind = "'COLLATION'",
          .schema = "o.collnamespace",
          .name = "o.collname",
          .create = R"(concat('CREATE COLLATION ', q, ' (PROVIDER = ',
              CASE o.collprovider WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin' ELSE 'libc' END,
              CASE WHEN o.collprovider IN ('i', 'b')
                   THEN format(', LOCALE = %L', coalesce(j ->> 'colllocale', j ->> 'colliculocale', j ->> 'collcollate'))
                   ELSE format(', LC_COLLATE = %L, LC_CTYPE = %L', o.collcollate, o.collctype) END,
              ', RULES = ' || quote_literal(j ->> 'collicurules'),
              CASE WHEN NOT o.collisdeterministic THEN ', DETERMINISTIC = false' END, ')'))",
          .owner = "o.collowner"};
}

CatalogQuery conversions() {
  return {
      .id = catalog::kConversion,
      .rows = "pg_conversion",
      .kind = "'CONVERSION'",
      .schema = "o.connamespace",
      .name = "o.conname",
      .create = R"(format('CREATE %sCONVERSION %s FOR %L TO %L FROM %s', CASE WHEN o.condefault THEN 'DEFAULT ' END, q,
              pg_encoding_to_char(o.conforencoding), pg_encoding_to_char(o.contoencoding), o.conproc))",
      .owner = "o.conowner"};
}

}  // namespace

std::vector<CatalogQuery> type_queries() {
  return {types(), routines(),   operators(),  operator_families(), operator_classes(),
          casts(), transforms(), collations(), conversions()};
}

}  // namespace redogate::postgres
