#include "tests/support/schema_text.h"
#include <regex>

namespace redogate::test {
namespace {

// A partition's indexes and inherited constraints are named by the server, and so only counted by their form.
// Whether an inherited check counts as validated depends on the order of two statements, which the log does not keep.
constexpr const char* kQuery = R"(
  SET search_path = ''; SET timezone = 'UTC';
  WITH n AS (SELECT oid, nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema|redogate$|redogate_ddl_)'),
       t AS (SELECT *, oid::regclass AS name FROM pg_class WHERE relnamespace IN (SELECT oid FROM n))
  SELECT string_agg(line || E'\n', '' ORDER BY line) FROM (
    SELECT 'schema ' || nspname FROM n
    UNION ALL
    SELECT concat_ws(' ', 'table', name, relpersistence, relreplident, pg_get_partkeydef(oid), pg_get_expr(relpartbound, oid),
                     (SELECT string_agg(inhparent::regclass::text, ',' ORDER BY inhseqno) FROM pg_inherits WHERE inhrelid = t.oid),
                     CASE relpersistence WHEN 'p' THEN query_to_xml(format(
                       'SELECT count(*) || '' rows '' || sum(hashtextextended(to_jsonb(x.*)::text, 0)) r FROM ONLY %s x', name),
                       false, true, '')::text END)
    FROM t WHERE relkind IN ('r', 'p')
    UNION ALL
    SELECT concat_ws(' ', 'column', name, rank() OVER (PARTITION BY attrelid ORDER BY attnum), attname,
                     format_type(atttypid, atttypmod), attcollation::regcollation, attnotnull, attgenerated,
                     CASE WHEN NOT relispartition THEN attidentity END, pg_get_expr(adbin, adrelid))
    FROM t JOIN pg_attribute ON attrelid = t.oid LEFT JOIN pg_attrdef ON adrelid = t.oid AND adnum = attnum
    WHERE relkind IN ('r', 'p', 'c') AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT concat_ws(' ', 'constraint', conrelid::regclass, contypid::regtype, CASE WHEN contype = 'c' OR NOT coalesce(relispartition, false) AND conparentid = 0 THEN conname END,
                     replace(pg_get_constraintdef(c.oid), CASE WHEN coninhcount > 0 THEN ' NOT VALID' ELSE '' END, ''))
    FROM pg_constraint c LEFT JOIN t ON t.oid = conrelid WHERE connamespace IN (SELECT oid FROM n) AND contype <> 'n'
    UNION ALL
    SELECT CASE WHEN relispartition THEN regexp_replace(pg_get_indexdef(indexrelid), 'INDEX .*? ON', 'INDEX ON') ELSE pg_get_indexdef(indexrelid) END
    FROM pg_index JOIN t ON t.oid = indrelid WHERE relkind <> 'm' AND indisvalid
    UNION ALL
    SELECT concat_ws(' ', 'type', oid::regtype, format_type(nullif(typbasetype, 0), typtypmod), typnotnull, pg_get_expr(typdefaultbin, 0),
                     (SELECT array_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = y.oid))
    FROM pg_type y WHERE typnamespace IN (SELECT oid FROM n) AND typtype IN ('e', 'd', 'r', 'm')
    UNION ALL
    SELECT concat_ws(' ', 'sequence', name, seqtypid::regtype, seqstart, seqincrement, seqmin, seqmax, seqcache, seqcycle,
                     (SELECT refobjid::regclass || '.' || attname FROM pg_depend JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
                      WHERE objid = t.oid AND classid = refclassid))
    FROM t JOIN pg_sequence ON seqrelid = t.oid) lines (line))";

}  // namespace

std::string schema_and_rows(const Database& database) { return database.sql(kQuery); }

std::string dumped_schema(const Database& database) {
  const std::string dump = run_well(
      {{database.cluster->program("pg_dump"), "--schema-only", "--exclude-schema=redogate", database.conninfo()}});
  return std::regex_replace(dump, std::regex{R"(\n(--|\\)[^\n]*)"}, "");
}

}  // namespace redogate::test
