#include <fmt/core.h>

#include "common/change/definition.h"
#include "common/postgres/schema/catalog_queries.h"
#include "common/postgres/schema/table_statement.h"

namespace redogate::postgres {
namespace {

constexpr const char* kAlterItsTable = "'ALTER TABLE ONLY ' || t.oid::regclass";

// Some builds of the server note a position of their own among a column's options, as pg_attver. No user has set it.
std::string storage_options(const std::string& options, const std::string& head, const std::string& prefix = "") {
  return fmt::format(R"(
    SELECT 'option {2}' || option_name, {1} || format(' SET ({2}%I = %L)', option_name, option_value),
           {1} || format(' RESET ({2}%I)', option_name), '' FROM pg_options_to_table({0})
    WHERE option_name <> 'pg_attver')",
                     options, head, prefix);
}

std::string with_clause(const std::string& options) {
  return fmt::format(
      "coalesce((SELECT ' WITH (' || string_agg(format('%I = %L', option_name, option_value), ', ') || ')' "
      "FROM pg_options_to_table({})), '')",
      options);
}

// For the index with this OID, which may be a constraint's.
std::string index_properties(const std::string& index) {
  const std::string alter = "'ALTER INDEX ' || x.oid::regclass";
  return fmt::format(
      R"(SELECT p.* FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid, LATERAL ({1} UNION ALL {2} UNION ALL {3}
         UNION ALL SELECT '{5}', format('ALTER INDEX %s ATTACH PARTITION %s', inhparent::regclass, x.oid::regclass), '', ''
                   FROM pg_inherits WHERE inhrelid = x.oid
         UNION ALL SELECT 'statistics of ' || attnum, {4} || format(' ALTER %s SET STATISTICS %s', attnum, attstattarget),
                          {4} || format(' ALTER %s SET STATISTICS -1', attnum), ''
                   FROM pg_attribute WHERE attrelid = x.oid AND attstattarget >= 0) p
         WHERE i.indexrelid = {0})",
      index, storage_options("x.reloptions", alter),
      property_if("i.indisclustered", "cluster", kAlterItsTable, "' CLUSTER ON ' || quote_ident(x.relname)",
                  "' SET WITHOUT CLUSTER'"),
      property_if("i.indisreplident", "replica identity", kAlterItsTable,
                  "' REPLICA IDENTITY USING INDEX ' || quote_ident(x.relname)", "' REPLICA IDENTITY DEFAULT'"),
      alter, kParentIndex);
}

std::string column_properties() {
  const std::string alter = "format('ALTER TABLE ONLY %s ALTER %I', q, a.attname)";
  const auto storage = [](const char* code) {
    return fmt::format(
        "' SET STORAGE ' || CASE {} WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN' "
        "ELSE 'EXTENDED' END",
        code);
  };
  return fmt::format(
      R"(SELECT p.key || ' of ' || quote_ident(a.attname), p.set, p.reset, p.change
         FROM pg_attribute a JOIN pg_type y ON y.oid = a.atttypid,
              LATERAL ({} UNION ALL {} UNION ALL {} UNION ALL {} UNION ALL {}) p (key, set, reset, change)
         WHERE a.attrelid = o.oid AND a.attnum > 0 AND o.relkind IN ('r', 'p', 'f', 'm'))",
      property_if("a.attstorage <> y.typstorage", "storage", alter, storage("a.attstorage"), storage("y.typstorage")),
      property_if("a.attcompression IN ('p', 'l') AND o.relkind <> 'f'", "compression", alter,
                  "' SET COMPRESSION ' || CASE a.attcompression WHEN 'p' THEN 'pglz' ELSE 'lz4' END",
                  "' SET COMPRESSION DEFAULT'"),
      property_if("a.attstattarget >= 0", "statistics", alter, "' SET STATISTICS ' || a.attstattarget",
                  "' SET STATISTICS -1'"),
      storage_options("a.attoptions", alter), option_properties("a.attfdwoptions", alter, "'foreign option '"));
}

CatalogQuery relations() {
  const std::string alter = "'ALTER TABLE ONLY ' || q";
  const std::string sequence = fmt::format(R"(
    (SELECT CASE WHEN link.deptype = 'i' THEN format('ALTER TABLE %s ALTER %I ADD %s', t.oid::regclass, c.attname, {})
                 ELSE format('CREATE SEQUENCE %s AS %s %s', q, seqtypid::regtype, {}) END
     FROM pg_sequence WHERE seqrelid = o.oid))",
                                           identity_clause("c.attidentity"), kSequenceParameters);
  const std::string query = "' AS' || rtrim(pg_get_viewdef(o.oid), ';')";
  return {
      .id = catalog::kRelation,
      .rows = "pg_class",
      .joins = R"(
        LEFT JOIN pg_index ix ON ix.indexrelid = o.oid
        LEFT JOIN pg_depend link ON o.relkind = 'S' AND link.classid = 1259 AND link.objid = o.oid
                                    AND link.refclassid = 1259 AND link.deptype IN ('a', 'i')
        LEFT JOIN pg_attribute c ON c.attrelid = link.refobjid AND c.attnum = link.refobjsubid)",
      .condition = "o.relkind IN ('r', 'p', 'f', 'v', 'm', 'S', 'I') OR o.relkind = 'i' AND ix.indisvalid",
      .kind = R"(CASE o.relkind WHEN 'f' THEN 'FOREIGN TABLE' WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW'
                 WHEN 'S' THEN 'SEQUENCE' WHEN 'i' THEN 'INDEX' WHEN 'I' THEN 'INDEX' ELSE 'TABLE' END)",
      .schema = "o.relnamespace",
      .name = "o.relname",
      .relation = "coalesce(ix.indrelid, link.refobjid)",
      // A view's options are no properties, since to replace it resets them. A table's statement is written later.
      .create = fmt::format(R"(CASE o.relkind WHEN 'S' THEN {0}
          WHEN 'i' THEN pg_get_indexdef(o.oid) WHEN 'I' THEN pg_get_indexdef(o.oid)
          WHEN 'v' THEN 'CREATE OR REPLACE VIEW ' || q || {1} || {2}
          WHEN 'm' THEN 'CREATE MATERIALIZED VIEW ' || q || {3} || {2} || ' WITH NO DATA' ELSE '' END)",
                            sequence, with_clause("o.reloptions"), query, kAccessMethodClause),
      .stand_in = fmt::format(R"(CASE WHEN link.deptype = 'a' THEN {} WHEN o.relkind = 'v' THEN
          (SELECT format('CREATE VIEW %s AS SELECT %s', q, string_agg(format('NULL::%s AS %I', {}, a.attname), ', ' ORDER BY a.attnum))
           FROM pg_attribute a WHERE a.attrelid = o.oid) END)",
                              sequence, kColumnType),
      .owner = "CASE WHEN ix.indrelid IS NULL THEN o.relowner END",
      .acl = R"(coalesce(o.relacl, acldefault(CASE o.relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", o.relowner)))",
      .can_run_code = "o.relkind IN ('v', 'm') OR ix.indexprs IS NOT NULL OR ix.indpred IS NOT NULL",
      .phase = "CASE WHEN ix.indrelid IS NULL THEN 0 WHEN t.relkind = 'm' THEN 2 ELSE 1 END",
      .version = "coalesce((SELECT xmin FROM pg_rewrite WHERE ev_class = o.oid AND rulename = '_RETURN'), o.xmin)",
      .properties = {
          property_if("o.relrowsecurity", kRowSecurity, alter, "' ENABLE ROW LEVEL SECURITY'",
                      "' DISABLE ROW LEVEL SECURITY'"),
          property_if("o.relforcerowsecurity", kForcedRowSecurity, alter, "' FORCE ROW LEVEL SECURITY'",
                      "' NO FORCE ROW LEVEL SECURITY'"),
          property_if("o.relkind IN ('r', 'p', 'm') AND o.relreplident IN ('f', 'n')", "replica identity", alter,
                      "' REPLICA IDENTITY ' || CASE o.relreplident WHEN 'f' THEN 'FULL' ELSE 'NOTHING' END",
                      "' REPLICA IDENTITY DEFAULT'"),
          storage_options("CASE WHEN o.relkind IN ('r', 'p', 'm') THEN o.reloptions END", alter),
          storage_options("(SELECT reloptions FROM pg_class WHERE oid = o.reltoastrelid)", alter, "toast."),
          option_properties("(SELECT ftoptions FROM pg_foreign_table WHERE ftrelid = o.oid)", alter),
          column_properties(),
          index_properties("o.oid"),
          property_if("o.relkind = 'S' AND o.relpersistence = 'u'", "unlogged", "'ALTER SEQUENCE ' || q",
                      "' SET UNLOGGED'", "' SET LOGGED'"),
          property_if("link.deptype = 'a'", kOwnedBy, "'ALTER SEQUENCE ' || q",
                      "format(' OWNED BY %s.%I', t.oid::regclass, c.attname)", "' OWNED BY NONE'"),
          R"(SELECT 'comment of ' || quote_ident(conname), format('COMMENT ON CONSTRAINT %I ON %s IS %L', conname, q, description),
                    format('COMMENT ON CONSTRAINT %I ON %s IS NULL', conname, q), ''
             FROM pg_constraint k JOIN pg_description ON objoid = k.oid AND classoid = 2606
             WHERE conrelid = o.oid AND contype = 'n' AND convalidated)",
          property_if("o.relkind = 'm' AND o.relispopulated", kPopulated, "'REFRESH MATERIALIZED VIEW ' || q", "''",
                      "' WITH NO DATA'"),
      }};
}

CatalogQuery defaults() {
  return {.id = catalog::kDefault,
          .rows = "pg_attrdef",
          .joins = "JOIN pg_attribute c ON c.attrelid = o.adrelid AND c.attnum = o.adnum",
          .condition = "c.attgenerated = ''",
          .kind = "'DEFAULT'",
          .schema = "t.relnamespace",
          .name = "c.attname",
          .relation = "o.adrelid",
          .create =
              "format('ALTER TABLE ONLY %s ALTER %I SET DEFAULT ', t.oid::regclass, c.attname) || "
              // Given a table, it takes time by the square of the columns.
              "pg_get_expr(o.adbin, CASE WHEN c.attgenerated <> '' THEN o.adrelid ELSE 0 END)",
          .can_run_code = "true"};
}

// A check or a foreign key passes to the tables below by itself. Each of those has its own index, to be attached.
CatalogQuery constraints() {
  return {.id = catalog::kConstraint,
          .rows = "pg_constraint",
          .condition = R"(o.contype IN ('p', 'u', 'x') OR o.contype = 'f' AND o.conparentid = 0
                      OR o.conislocal AND (o.contype = 'c' OR o.contype = 'n' AND NOT o.convalidated))",
          .kind = "'CONSTRAINT'",
          .schema = "coalesce(t.relnamespace, d.typnamespace)",
          .name = "o.conname",
          .relation = "o.conrelid",
          .domain = "o.contypid",
          // The server leaves out the options of a key's index, which go before DEFERRABLE.
          .create = fmt::format(R"(
        CASE WHEN o.contypid <> 0 THEN 'ALTER DOMAIN ' || d.oid::regtype
             WHEN o.contype IN ('p', 'u', 'x') THEN 'ALTER TABLE ONLY ' || t.oid::regclass
             ELSE 'ALTER TABLE ' || t.oid::regclass END || format(' ADD CONSTRAINT %I ', o.conname) ||
        (SELECT CASE WHEN o.contype IN ('p', 'u') THEN left(body, length(body) - length(timing)) || {} || timing ELSE body END
         FROM pg_get_constraintdef(o.oid) body,
              concat(CASE WHEN o.condeferrable THEN ' DEFERRABLE' END, CASE WHEN o.condeferred THEN ' INITIALLY DEFERRED' END) timing))",
                                with_clause("(SELECT reloptions FROM pg_class WHERE oid = o.conindid)")),
          .can_run_code = "o.contype IN ('c', 'x', 'f')",
          .phase = "CASE WHEN o.contype = 'f' OR NOT o.convalidated THEN 2 WHEN o.contype = 'c' THEN 0 ELSE 1 END",
          .properties = {index_properties("o.conindid AND o.contype <> 'f'"), R"(
        SELECT 'comment of its index', format('COMMENT ON INDEX %s IS %L', objoid::regclass, description),
               format('COMMENT ON INDEX %s IS NULL', objoid::regclass), ''
        FROM pg_description WHERE objoid = o.conindid AND classoid = 1259 AND o.contype <> 'f')"}};
}

std::string firing(const char* code) {
  return fmt::format("CASE {} WHEN 'D' THEN ' DISABLE' WHEN 'R' THEN ' ENABLE REPLICA' ELSE ' ENABLE ALWAYS' END",
                     code);
}

// Triggers and rules come after the rows, so that none fires for them.
CatalogQuery triggers() {
  return {.id = catalog::kTrigger,
          .rows = "pg_trigger",
          .condition = "NOT o.tgisinternal AND o.tgparentid = 0",
          .kind = "'TRIGGER'",
          .schema = "t.relnamespace",
          .name = "o.tgname",
          .relation = "o.tgrelid",
          .create = "pg_get_triggerdef(o.oid)",
          .can_run_code = "o.tgqual IS NOT NULL",
          .phase = "2",
          .properties = {fmt::format(R"(
            SELECT 'firing' || CASE WHEN g.oid = o.oid THEN '' ELSE ' on ' || quote_ident(r.relname) END,
                   format('ALTER TABLE ONLY %s%s TRIGGER %I', r.oid::regclass, {}, g.tgname),
                   format('ALTER TABLE ONLY %s ENABLE TRIGGER %I', r.oid::regclass, g.tgname), ''
            FROM (WITH RECURSIVE tree (id) AS (SELECT t.oid UNION ALL SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = id
                                               WHERE t.relkind = 'p') TABLE tree) tree
                 JOIN pg_class r ON r.oid = tree.id JOIN pg_trigger g ON g.tgrelid = r.oid AND g.tgname = o.tgname
            WHERE g.tgenabled <> 'O' AND (g.oid = o.oid OR g.tgparentid <> 0))",
                                     firing("g.tgenabled"))}};
}

CatalogQuery rules() {
  return {.id = catalog::kRule,
          .rows = "pg_rewrite",
          .condition = "o.ev_type <> '1'",
          .kind = "'RULE'",
          .schema = "t.relnamespace",
          .name = "o.rulename",
          .relation = "o.ev_class",
          .create = "rtrim(pg_get_ruledef(o.oid), ';')",
          .can_run_code = "true",
          .phase = "2",
          .properties = {property_if("o.ev_enabled <> 'O'", "firing", kAlterItsTable,
                                     firing("o.ev_enabled") + " || ' RULE ' || quote_ident(o.rulename)",
                                     "' ENABLE RULE ' || quote_ident(o.rulename)")}};
}

CatalogQuery policies() {
  const std::string roles =
      "(SELECT string_agg(quote_ident(pg_get_userbyid(id)), ', ') FROM unnest(o.polroles) id WHERE id <> 0)";
  return {.id = catalog::kPolicy,
          .rows = "pg_policy",
          .kind = "'POLICY'",
          .schema = "t.relnamespace",
          .name = "o.polname",
          .relation = "o.polrelid",
          .create = fmt::format(R"(
            format('CREATE POLICY %I ON %s AS %s FOR %s TO %s', o.polname, t.oid::regclass,
                   CASE WHEN o.polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END,
                   CASE o.polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
                   coalesce({}, 'PUBLIC'))
            || CASE WHEN o.polqual IS NULL THEN '' ELSE ' USING (' || pg_get_expr(o.polqual, o.polrelid) || ')' END
            || CASE WHEN o.polwithcheck IS NULL THEN '' ELSE ' WITH CHECK (' || pg_get_expr(o.polwithcheck, o.polrelid) || ')' END)",
                                roles),
          .roles = roles,
          .can_run_code = "true"};
}

CatalogQuery statistics() {
  return {.id = catalog::kStatistics,
          .rows = "pg_statistic_ext",
          .kind = "'STATISTICS'",
          .schema = "o.stxnamespace",
          .name = "o.stxname",
          .relation = "o.stxrelid",
          .create = "pg_get_statisticsobjdef(o.oid)",
          .owner = "o.stxowner",
          .can_run_code = "o.stxexprs IS NOT NULL",
          .properties = {property_if("o.stxstattarget >= 0", "statistics", "'ALTER STATISTICS ' || q",
                                     "' SET STATISTICS ' || o.stxstattarget", "' SET STATISTICS -1'")}};
}

}  // namespace

std::vector<CatalogQuery> relation_queries() {
  return {relations(), defaults(), constraints(), triggers(), rules(), policies(), statistics()};
}

}  // namespace redogate::postgres
