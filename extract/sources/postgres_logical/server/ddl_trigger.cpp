#include "extract/sources/postgres_logical/server/ddl_trigger.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "extract/sources/postgres_logical/server/catalog_sql.h"
#include "extract/sources/postgres_wal/dictionary/extensions.h"

namespace redogate::extract::logical {
namespace {

constexpr std::array kEvents{"ddl_command_end", "sql_drop", "table_rewrite"};

// `top` is this transaction's id, and `newest` how far its latest subtransaction's lies beyond that.
constexpr const char* kHelpers = R"(
  CREATE SCHEMA {schema};
  CREATE TABLE {schema}.log (line bytea);
  ALTER TABLE {schema}.log ENABLE ROW LEVEL SECURITY;  -- Against pg_write_all_data.
  CREATE FUNCTION {schema}.is_own(writer xid, top int8, newest int8) RETURNS bool LANGUAGE sql AS $$
    SELECT CASE WHEN (writer::text::int8 - top) & 4294967295 > newest THEN false
           ELSE pg_xact_status((top + ((writer::text::int8 - top) & 4294967295))::text::xid8) = 'in progress' END $$;
  CREATE FUNCTION {schema}.line(kind "char", id oid) RETURNS bytea LANGUAGE sql AS $$
    SELECT record_send(ROW(kind, id)) $$;)";

// The letters are those of LineKind.
constexpr const char* kBody = R"(
DECLARE
  ids oid[];
  dropped oid[];
  lines bytea[];
  places tid[];
  top int8;
  newest int8;
  since int8;
  command text;
  is_about_rights bool := TG_TAG IN ('GRANT', 'REVOKE', 'ALTER DEFAULT PRIVILEGES');
  one record;
BEGIN
  IF TG_TAG LIKE '% PUBLICATION' THEN RETURN; END IF;
  BEGIN
    IF TG_EVENT = 'table_rewrite' THEN
      PERFORM FROM pg_class WHERE oid = pg_event_trigger_table_rewrite_oid() AND relkind = 'r' AND relpersistence <> 't';
      IF FOUND THEN RAISE 'The rows are not sent.'; END IF;
    ELSIF TG_EVENT = 'sql_drop' THEN
      SELECT array_agg(objid) FILTER (WHERE objsubid = 0),
             array_agg(DISTINCT c.oid) FILTER (WHERE c.oid IS NOT NULL) ||
             ARRAY(SELECT oid FROM pg_class WHERE relreplident = 'i' AND TG_TAG = 'DROP INDEX')
      INTO dropped, ids
      FROM pg_event_trigger_dropped_objects() LEFT JOIN pg_namespace n ON nspname = address_names[1]
      LEFT JOIN pg_class c ON relnamespace = n.oid AND relname = address_names[2] AND cardinality(address_names) = 3
      WHERE NOT is_temporary;
    ELSE
      ids := ARRAY(SELECT objid FROM pg_event_trigger_ddl_commands()
                   WHERE objid IS NOT NULL AND schema_name IS DISTINCT FROM 'pg_temp');
    END IF;
    IF dropped IS NULL AND coalesce(cardinality(ids), 0) = 0 AND NOT is_about_rights THEN RETURN; END IF;

    top := pg_current_xact_id()::text::int8;
    since := coalesce(nullif(current_setting('{schema}.command', true), ''), '0')::int8;
    INSERT INTO {schema}.log VALUES ({schema}.line('B', 0))
    RETURNING ARRAY[ctid], (xmin::text::int8 - top) & 4294967295, cmin::text INTO places, newest, command;
    IF TG_EVENT = 'ddl_command_end' THEN PERFORM set_config('{schema}.command', command, true); END IF;

    -- The server does not say what a GRANT was about, or which partition was detached.
    IF is_about_rights OR (TG_TAG = 'ALTER TABLE' AND EXISTS (SELECT FROM pg_class WHERE oid = ANY (ids) AND relkind = 'p'))
    THEN
      ids := ids || ARRAY(SELECT oid FROM pg_class WHERE oid >= 16384 AND {is_fresh});
    END IF;
    IF is_about_rights THEN
      ids := ids || ARRAY(
        SELECT attrelid FROM pg_attribute WHERE attrelid >= 16384 AND {is_fresh} UNION ALL
        SELECT oid FROM pg_proc WHERE oid >= 16384 AND {is_fresh} UNION ALL
        SELECT oid FROM pg_type WHERE oid >= 16384 AND {is_fresh} UNION ALL
        SELECT oid FROM pg_namespace WHERE {is_fresh} UNION ALL SELECT oid FROM pg_default_acl WHERE {is_fresh});
    END IF;

    -- With their parts, the tables that they are parts of, and the children that have changed along with them.
    ids := ARRAY(
      WITH RECURSIVE closure (id) AS (
        SELECT unnest(ids) UNION
        SELECT next FROM closure, LATERAL (
          SELECT objid FROM pg_depend
          WHERE refclassid = ANY ('{{pg_class,pg_type,pg_extension}}'::regclass[]::oid[]) AND refobjid = id
            AND (deptype IN ('a', 'i', 'e') OR {is_fresh})
            AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = objid AND inhparent = id)
          UNION ALL SELECT inhrelid FROM pg_inherits WHERE inhparent = id AND EXISTS (
            SELECT FROM pg_class WHERE oid = inhrelid AND {is_fresh} UNION ALL
            SELECT FROM pg_attribute WHERE attrelid = inhrelid AND {is_fresh} UNION ALL
            SELECT FROM pg_attrdef WHERE adrelid = inhrelid AND {is_fresh} UNION ALL
            SELECT FROM pg_constraint WHERE conrelid = inhrelid AND {is_fresh} UNION ALL
            SELECT FROM pg_index WHERE indrelid = inhrelid AND {is_fresh} UNION ALL
            SELECT FROM pg_trigger WHERE tgrelid = inhrelid AND {is_fresh})
          UNION ALL SELECT indexrelid FROM pg_index WHERE indrelid = id
          UNION ALL SELECT indrelid FROM pg_index WHERE indexrelid = id
          UNION ALL SELECT greatest(conrelid, contypid) FROM pg_constraint WHERE oid = id
          UNION ALL SELECT tgrelid FROM pg_trigger WHERE oid = id AND NOT tgisinternal
          UNION ALL SELECT polrelid FROM pg_policy WHERE oid = id
          UNION ALL SELECT ev_class FROM pg_rewrite WHERE oid = id) related (next))
      SELECT id FROM closure WHERE NOT EXISTS (
        SELECT FROM pg_namespace WHERE nspname ~ '^(pg_temp|pg_toast|{prefix})' AND oid IN (
          id, (SELECT relnamespace FROM pg_class WHERE oid = id), (SELECT typnamespace FROM pg_type WHERE oid = id))));

    lines := ARRAY(SELECT {schema}.line('D', id) FROM unnest(dropped) id) || ARRAY(
      SELECT {schema}.line('W', oid) FROM pg_class
      WHERE oid = ANY (ids) AND
        (TG_TAG ~ '^ALTER .*(TABLE|SEQUENCE|VIEW)$' OR TG_EVENT = 'sql_drop' AND TG_TAG <> 'DROP INDEX'));
    {dumps}

    FOR one IN SELECT c.oid, p.*, {has_identity} AS has_identity, relnamespace, relowner
               FROM pg_class c LEFT JOIN LATERAL ({publishing}) p ON true
               WHERE c.oid = ANY (ids) AND relkind = 'r' AND relpersistence = 'p' LOOP
      IF {may_publish} AND one.has_updates AND NOT one.has_identity THEN
        EXECUTE format('ALTER PUBLICATION %I DROP TABLE ONLY %s', {publication}, one.oid::regclass);
        lines := lines || {schema}.line('U', one.oid);
      ELSIF one.has_identity AND TG_TAG IN ('CREATE TABLE', 'ALTER TABLE') AND pg_relation_size(one.oid) = 0 THEN
        IF {may_publish} AND one.version IS NULL AND EXISTS (
          SELECT FROM pg_publication p JOIN pg_publication_rel ON prpubid = p.oid JOIN pg_class c ON c.oid = prrelid
          WHERE pubname = {publication} AND relnamespace = one.relnamespace
            AND pg_has_role(pubowner, one.relowner, 'USAGE')) AND (
          SELECT bool_or({is_included}) AND NOT bool_or({is_excluded})
          FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
          WHERE c.oid = ANY (one.oid || ARRAY(SELECT relid::oid FROM pg_partition_ancestors(one.oid))))
        THEN
          -- Another open transaction may have added a table. To wait for it could end in a deadlock.
          BEGIN
            SET LOCAL lock_timeout = '1ms';
            EXECUTE format('LOCK ONLY %s IN SHARE MODE NOWAIT', one.oid::regclass);
            EXECUTE format('ALTER PUBLICATION %I ADD TABLE ONLY %s', {publication}, one.oid::regclass);
          EXCEPTION WHEN lock_not_available THEN
          END;
        END IF;
        lines := lines || ARRAY(
          SELECT record_send(ROW('P'::"char", c.oid, version, is_listed)) FROM pg_class c, LATERAL ({publishing}) p
          WHERE c.oid = one.oid AND has_updates AND pg_relation_size(c.oid) = 0);
      END IF;
    END LOOP;
  EXCEPTION WHEN OTHERS THEN
    places := NULL;
    lines := ARRAY[{schema}.line('?', 0)];
  END;
  WITH written AS (INSERT INTO {schema}.log SELECT unnest(lines || {schema}.line('E', 0)) RETURNING ctid)
  SELECT places || array_agg(ctid) INTO places FROM written;
  DELETE FROM {schema}.log WHERE ctid = ANY (places);
END)";

// Values must be printed as in the extract's own sessions.
constexpr const char* kFunction = R"(
  CREATE FUNCTION {schema}.note_ddl() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER
  SET search_path = pg_catalog, pg_temp SET client_encoding = 'UTF8' SET jit = off SET enable_seqscan = off
  SET timezone = 'UTC' SET datestyle = 'ISO' SET intervalstyle = 'postgres' SET extra_float_digits = 1
  SET bytea_output = 'hex' SET lc_monetary = 'C' SET quote_all_identifiers = off
  SET standard_conforming_strings = on SET lock_timeout = '100ms'
  AS {body};)";

std::string dump_of(postgres::Connection& connection, Catalog catalog, const std::string& schema) {
  const CatalogSql sql = catalog_sql(connection, catalog);
  std::string chosen = sql.first_key + " = ANY (ids)";
  if (catalog == Catalog::kConstraint) chosen = "(" + chosen + " OR contypid = ANY (ids))";
  if (catalog == Catalog::kDependency) {  // So that its index serves.
    std::vector<std::string> oids;
    oids.reserve(kCatalogs.size());
    for (const Catalog some : kCatalogs) oids.push_back(std::to_string(describe(some).oid));
    chosen += fmt::format(" AND classid IN ({})", join(oids, ", "));
  }
  const std::string is_own = sql.grouping.empty() ? schema + ".is_own(xmin, top, newest)" : "true";
  return fmt::format(
      "lines := lines || ARRAY(SELECT record_send(ROW(CASE WHEN {} THEN 'C' ELSE 'K' END::\"char\", {}::oid, {})) "
      "FROM {} WHERE {} AND {} {});\n",
      is_own, describe(catalog).oid, sql.fields, sql.rows, chosen, sql.condition, sql.grouping);
}

std::string like_sql(std::string_view column, const NamePattern& name) {
  std::string like;
  bool is_plain = false;
  for (const char c : name.pattern()) {
    if (!is_plain && (c == '%' || c == '_')) like += '\\';
    like += is_plain ? c : c == '*' ? '%' : c == '?' ? '_' : c;
    is_plain = !is_plain && c == '\\';
  }
  return fmt::format("{} LIKE {}", column, enclose(like, '\''));
}

std::string matches_sql(const std::vector<TablePattern>& patterns) {
  std::string sql = "false";
  for (const TablePattern& pattern : patterns)
    sql += fmt::format(" OR {} AND {}", like_sql("nspname", pattern.schema), like_sql("relname", pattern.table));
  return sql;
}

std::string function_body(postgres::Connection& connection, const OwnObjects& objects, const TableSelection& tables) {
  std::vector<TablePattern> included(tables.included.size());
  std::ranges::transform(tables.included, included.begin(), &TableRule::pattern);
  const std::string schema = objects.trigger_schema();
  std::string dumps;
  for (const Catalog catalog : kCatalogs) {
    if (is_read_by_sql(catalog) && catalog != Catalog::kRole && catalog != Catalog::kUserMapping)
      dumps += dump_of(connection, catalog, schema);
  }
  return fmt::format(
      fmt::runtime(kBody), fmt::arg("schema", schema), fmt::arg("prefix", kDdlTriggerPrefix), fmt::arg("dumps", dumps),
      fmt::arg("is_fresh", fmt::format("(cmin::text::int8 >= since AND {}.is_own(xmin, top, newest))", schema)),
      fmt::arg("has_identity", has_identity_sql()), fmt::arg("publishing", publishing_sql(connection, objects)),
      fmt::arg("is_included", matches_sql(included)), fmt::arg("is_excluded", matches_sql(tables.excluded)),
      fmt::arg("may_publish", objects.owns_publications()),
      fmt::arg("publication", enclose(objects.publication(), '\'')));
}

// Default privileges may have given others a way in.
void close_schema(postgres::Connection& connection, const std::string& schema) {
  const postgres::Result grantees = connection.query(
      "SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END "
      "FROM pg_namespace n JOIN pg_class ON relnamespace = n.oid, aclexplode(nspacl || relacl) "
      "WHERE nspname = $1 AND grantee <> nspowner",
      {schema});
  for (int row = 0; row < grantees.rows(); ++row) {
    connection.execute(fmt::format("REVOKE ALL ON SCHEMA {0} FROM {1}; REVOKE ALL ON {0}.log FROM {1}", schema,
                                   grantees.value(row, 0)));
  }
}

void drop_trigger_objects(postgres::Connection& connection, const std::string& schema) {
  for (std::size_t index = 0; index < kEvents.size(); ++index)
    connection.execute(fmt::format("DROP EVENT TRIGGER IF EXISTS {}_{}", schema, index));
  connection.execute(fmt::format("DROP SCHEMA IF EXISTS {} CASCADE", schema));
}

}  // namespace

void install_ddl_trigger(postgres::Connection& connection, const OwnObjects& objects, const TableSelection& tables) {
  const std::string schema = objects.trigger_schema();
  connection.execute("BEGIN");
  drop_trigger_objects(connection, schema);
  connection.execute(fmt::format(fmt::runtime(kHelpers), fmt::arg("schema", schema)));
  close_schema(connection, schema);
  connection.execute(fmt::format(fmt::runtime(kFunction), fmt::arg("schema", schema),
                                 fmt::arg("body", enclose(function_body(connection, objects, tables), '\''))));
  // Another publication may take in all tables, with their deletes.
  connection.execute(fmt::format("ALTER TABLE {}.log REPLICA IDENTITY FULL", schema));
  if (!connection.query("SELECT puballtables FROM pg_publication WHERE pubname = $1", {objects.inserts_publication()})
           .boolean(0, 0)) {
    connection.execute(
        fmt::format("ALTER PUBLICATION {} ADD TABLE {}.log", enclose(objects.inserts_publication(), '"'), schema));
  }
  for (std::size_t index = 0; index < kEvents.size(); ++index) {
    connection.execute(
        fmt::format("CREATE EVENT TRIGGER {0}_{1} ON {2} EXECUTE FUNCTION {0}.note_ddl(); ALTER EVENT TRIGGER {0}_{1} "
                    "ENABLE ALWAYS",
                    schema, index, kEvents[index]));
  }
  connection.execute("COMMIT");
}

void remove_ddl_trigger(postgres::Connection& connection, const OwnObjects& objects) {
  connection.execute("BEGIN");
  drop_trigger_objects(connection, objects.trigger_schema());
  connection.execute("COMMIT");
}

}  // namespace redogate::extract::logical
