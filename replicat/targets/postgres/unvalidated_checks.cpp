#include "replicat/targets/postgres/unvalidated_checks.h"

#include <fmt/core.h>

#include "common/postgres/tables.h"

namespace redogate::replicat {
namespace {

// A constraint is dropped where it was declared, and its copies in the tables below go with it. Those get back their
// comments, and are validated again if they were. Parents come before children.
constexpr const char* kUnvalidatedQuery = R"(
  SET LOCAL search_path = pg_catalog;
  WITH RECURSIVE
    filled (id) AS (
      SELECT to_regclass(name)::oid FROM unnest(ARRAY[{}]::text[]) name UNION
      SELECT inhrelid FROM filled JOIN pg_inherits ON inhparent = id JOIN pg_class ON oid = inhrelid AND relispartition),
    tables (id) AS (SELECT id FROM filled UNION SELECT inhparent FROM tables JOIN pg_inherits ON inhrelid = id),
    types (id) AS (
      SELECT atttypid FROM filled JOIN pg_attribute ON attrelid = id AND attnum > 0 UNION
      SELECT part FROM types JOIN pg_type t ON t.oid = id, LATERAL (
        SELECT typbasetype UNION ALL SELECT typelem UNION ALL
        SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 UNION ALL
        SELECT rngsubtype FROM pg_range WHERE id IN (rngtypid, rngmultitypid)) parts (part)),
    bearing AS (
      SELECT c.*, 'TABLE ' || conrelid::regclass AS holder FROM tables JOIN pg_constraint c ON conrelid = id UNION ALL
      SELECT c.*, 'DOMAIN ' || contypid::regtype FROM types JOIN pg_constraint c ON contypid = id AND id <> 0)
  SELECT format('ALTER %s DROP CONSTRAINT %I', holder, conname),
         concat(format('ALTER %s ADD CONSTRAINT %I %s', holder, conname, pg_get_constraintdef(c.oid)),
                (SELECT format('; COMMENT ON CONSTRAINT %I ON %s IS %L', conname,
                               CASE WHEN conrelid = 0 THEN holder ELSE conrelid::regclass::text END, description)
                 FROM pg_description WHERE objoid = c.oid AND classoid = 'pg_constraint'::regclass),
                (WITH RECURSIVE heirs (id) AS (
                   SELECT c.conrelid UNION SELECT inhrelid FROM heirs JOIN pg_inherits ON inhparent = id)
                 SELECT string_agg(concat(
                   CASE WHEN copy.convalidated THEN format('; ALTER TABLE %s VALIDATE CONSTRAINT %I', id::regclass, c.conname) END,
                   format('; COMMENT ON CONSTRAINT %I ON %s IS ', c.conname, id::regclass) ||
                     quote_literal(obj_description(copy.oid, 'pg_constraint'))), '')
                 FROM heirs JOIN pg_constraint copy ON copy.conrelid = id AND copy.conname = c.conname AND NOT copy.conislocal)),
         pg_get_userbyid(coalesce((SELECT relowner FROM pg_class WHERE oid = conrelid),
                                  (SELECT typowner FROM pg_type WHERE oid = contypid)))
  FROM bearing c
  WHERE contype IN ('c', 'n') AND NOT convalidated AND conislocal AND NOT to_jsonb(c) @> '{{"conenforced": false}}'
  ORDER BY (WITH RECURSIVE above (id) AS (
              SELECT c.conrelid UNION SELECT inhparent FROM above JOIN pg_inherits ON inhrelid = id)
            SELECT count(*) FROM above), c.oid)";

}  // namespace

std::vector<UnvalidatedCheck> ask_unvalidated_checks(SqlSession& session, const std::vector<TableName>& tables) {
  std::vector<std::string> names;
  names.reserve(tables.size());
  for (const TableName& table : tables) names.push_back(literal(postgres::quoted_name(table)));
  const auto found = session.query(fmt::format(fmt::runtime(kUnvalidatedQuery), join(names, ", ")));
  std::vector<UnvalidatedCheck> checks;
  checks.reserve(found.size());
  for (const auto& row : found) checks.push_back({row[0], row[1], row[2]});
  return checks;
}

}  // namespace redogate::replicat
