#include "replicat/targets/postgres/feed_functions.h"

#include <fmt/core.h>

#include <array>

namespace redogate::replicat {
namespace {

constexpr auto kFunctions = std::to_array<PostgresFunction>({
    // current_user is the definer in here, and session_user does not follow SET ROLE.
    {"may_act_as", "(who regrole) RETURNS boolean", true,
     "tells whether the caller is a role, or has the replicat's rights", R"(
      DECLARE caller name := coalesce(nullif(current_setting('role'), 'none'), session_user);
      BEGIN RETURN pg_has_role(caller, who::oid, 'USAGE') OR pg_has_role(caller, current_user, 'USAGE'); END)"},

    {"locked_subscription", "(wanted text, must_be_active integer) RETURNS redogate.subscriptions", false,
     "finds the caller's subscription", R"(
      DECLARE own redogate.subscriptions;
      BEGIN
        SELECT * INTO own FROM redogate.subscriptions s WHERE s.name = wanted AND redogate.may_act_as(s.owner) FOR UPDATE;
        IF NOT FOUND THEN RAISE 'this role has no subscription %', wanted USING ERRCODE = '42704'; END IF;
        IF own.is_active <> must_be_active THEN
          RAISE 'subscription % is %', wanted, CASE own.is_active WHEN 1 THEN 'active already' ELSE 'not active yet' END
            USING ERRCODE = '55000';
        END IF;
        RETURN own;
      END)"},

    {"check_rights", "(part redogate.subscribed_tables) RETURNS void", false,
     "checks that a subscriber may read its columns", R"(
      DECLARE who regrole := (SELECT owner FROM redogate.subscriptions WHERE name = part.subscription);
              whole text := format('%I.%I', part.schema_name, part.table_name);
      BEGIN
        IF EXISTS (SELECT FROM unnest(part.columns::text[]) c WHERE NOT has_column_privilege(who::oid, whole, c, 'SELECT')) THEN
          RAISE 'role % may not read those columns of %', who, whole
            USING ERRCODE = '42501', DETAIL = format('This allows it: GRANT SELECT ON %s TO %s;', whole, who);
        END IF;
      END)"},

    {"make_view", "(part redogate.subscribed_tables) RETURNS void", false, "creates a subscriber's view", R"(
      BEGIN
        EXECUTE format('CREATE VIEW redogate.%I AS SELECT timeline$, cscn$, rsid$, operation$, commit_timestamp$, truncated$, '
            'xid$, source_colmap$, %s FROM %I.%I '
            'WHERE (timeline$, cscn$) > (SELECT low_timeline, low_scn FROM redogate.subscriptions WHERE name = %5$L) AND '
            '(timeline$, cscn$) <= (SELECT high_timeline, high_scn FROM redogate.subscriptions WHERE name = %5$L)',
          part.view_name, (SELECT string_agg(quote_ident(c), ', ') FROM unnest(part.columns::text[]) c),
          part.schema_name, part.table_name, part.subscription);
        EXECUTE format('GRANT SELECT ON redogate.%I TO %s', part.view_name,
                       (SELECT owner FROM redogate.subscriptions WHERE name = part.subscription));
      END)"},

    {"grants_on", "(relation regclass) RETURNS text", false, "spells out a view's grants, before it is made anew", R"(
      BEGIN
        RETURN (SELECT coalesce(string_agg(format('GRANT %s %s ON %s TO %s %s;', privilege_type, columns, relation,
            CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
            CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END), ''), '')
          FROM (SELECT '', relacl FROM pg_class WHERE oid = relation UNION ALL
                SELECT format('(%I)', attname), attacl FROM pg_attribute WHERE attrelid = relation) a (columns, acl),
            aclexplode(acl));
      END)"},

    {"widen", "(in_schema text, in_table text, its_column text, new_type regtype) RETURNS void", false,
     "changes a column's type under the views", R"(
      DECLARE part redogate.subscribed_tables;
              parts redogate.subscribed_tables[] := ARRAY(SELECT t FROM redogate.subscribed_tables t
                WHERE (schema_name, table_name) = (in_schema, in_table) AND its_column = ANY (columns::text[]));
              grants text := '';
      BEGIN
        FOREACH part IN ARRAY parts LOOP
          grants := grants || redogate.grants_on(format('redogate.%I', part.view_name));
          EXECUTE format('DROP VIEW redogate.%I', part.view_name);
        END LOOP;
        EXECUTE format('ALTER TABLE %I.%I ALTER %I TYPE %s', in_schema, in_table, its_column, new_type);
        FOREACH part IN ARRAY parts LOOP PERFORM redogate.make_view(part); END LOOP;
        EXECUTE grants;
      END)"},

    {"create_subscription", "(subscription text, owner regrole DEFAULT NULL) RETURNS void", true,
     "creates a subscription", R"(
      DECLARE who regrole := coalesce(owner, quote_ident(coalesce(nullif(current_setting('role'), 'none'), session_user))::regrole);
      BEGIN
        IF NOT redogate.may_act_as(who) THEN RAISE 'this role cannot act for %', who USING ERRCODE = '42501'; END IF;
        IF coalesce(octet_length(subscription), 0) NOT BETWEEN 1 AND 30 THEN
          RAISE 'the name of a subscription has from 1 to 30 bytes' USING ERRCODE = '22023';
        END IF;
        INSERT INTO redogate.subscriptions VALUES (subscription, who) ON CONFLICT DO NOTHING;
        IF NOT FOUND THEN RAISE 'there is a subscription % already', subscription USING ERRCODE = '42710'; END IF;
      END)"},

    {"subscribe",
     "(subscription text, change_table regclass, columns text[] DEFAULT NULL, view_name text DEFAULT NULL) RETURNS "
     "regclass",
     true, "adds a change table to a subscription", R"(
      DECLARE own redogate.subscriptions := redogate.locked_subscription(subscription, 0);
              feed redogate.feed_tables; part redogate.subscribed_tables;
      BEGIN
        SELECT f.* INTO feed FROM redogate.feed_tables f JOIN pg_namespace n ON n.nspname = f.schema_name
          JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = f.table_name WHERE c.oid = change_table AND f.is_log = 0;
        IF NOT FOUND THEN RAISE '% is not a change table', change_table USING ERRCODE = '42809'; END IF;
        IF own.group_name <> feed.group_name THEN
          RAISE '% is of replicat %, and this subscription''s tables are of %', change_table, feed.group_name, own.group_name
            USING ERRCODE = '22023';
        END IF;
        columns := coalesce(columns, ARRAY(SELECT attname::text FROM pg_attribute
                                           WHERE attrelid = change_table AND attnum > 8 AND NOT attisdropped ORDER BY attnum));
        view_name := coalesce(view_name, subscription || '_' || feed.table_name);
        IF cardinality(columns) = 0 OR octet_length(view_name) > 63 THEN
          RAISE 'a view needs a column, and a name of at most 63 bytes' USING ERRCODE = '22023';
        END IF;
        INSERT INTO redogate.subscribed_tables VALUES (subscription, feed.schema_name, feed.table_name, view_name, columns::text)
          ON CONFLICT DO NOTHING RETURNING * INTO part;
        IF NOT FOUND THEN
          RAISE 'the subscription has that table already, or there is a view %', view_name USING ERRCODE = '42710';
        END IF;
        UPDATE redogate.subscriptions SET group_name = feed.group_name WHERE name = own.name;
        PERFORM redogate.check_rights(part), redogate.make_view(part);
        RETURN format('redogate.%I', view_name);
      END)"},

    // The update also locks the tables against a removal of rows.
    {"activate_subscription", "(subscription text) RETURNS void", true,
     "has a subscription hold rows from the oldest on", R"(
      DECLARE own redogate.subscriptions := redogate.locked_subscription(subscription, 0); latest record;
      BEGIN
        WITH held AS (UPDATE redogate.feed_tables f SET was_subscribed = 1 FROM redogate.subscribed_tables t
                      WHERE (f.schema_name, f.table_name, t.subscription) = (t.schema_name, t.table_name, own.name)
                      RETURNING purged_timeline timeline, purged_scn scn)
          SELECT * INTO latest FROM held ORDER BY timeline DESC, scn DESC LIMIT 1;
        IF NOT FOUND THEN RAISE 'subscription % has no table yet', own.name USING ERRCODE = '55000'; END IF;
        UPDATE redogate.subscriptions SET is_active = 1, (low_timeline, low_scn, high_timeline, high_scn) =
          (latest.timeline, latest.scn, latest.timeline, latest.scn) WHERE name = own.name;
      END)"},

    {"extend_window", "(subscription text) RETURNS void", true, "raises a window's high mark", R"(
      DECLARE own redogate.subscriptions := redogate.locked_subscription(subscription, 1);
              its_set redogate.change_sets := (SELECT c FROM redogate.change_sets c WHERE group_name = own.group_name);
      BEGIN
        PERFORM redogate.check_rights(t) FROM redogate.subscribed_tables t WHERE t.subscription = own.name;
        EXECUTE format($$UPDATE redogate.subscriptions s SET (high_timeline, high_scn) = (c.timeline, c.lsn - '0/0') FROM %s c
            WHERE (s.name, c.group_name, c.trail_id) = ($1, $2, $3) AND (c.timeline, c.lsn - '0/0') > (high_timeline, high_scn)$$,
          its_set.checkpoints::regclass) USING own.name, own.group_name, its_set.trail_id;
      END)"},

    // The replicat removes the rows, so that subscribers never wait for each other.
    {"purge_window", "(subscription text) RETURNS void", true, "raises a window's low mark to its high mark", R"(
      DECLARE own redogate.subscriptions := redogate.locked_subscription(subscription, 1);
      BEGIN UPDATE redogate.subscriptions SET (low_timeline, low_scn) = (high_timeline, high_scn) WHERE name = own.name; END)"},

    {"drop_subscription", "(subscription text) RETURNS void", true, "drops a subscription and its views", R"(
      DECLARE own redogate.subscriptions := redogate.locked_subscription(subscription, NULL); gone text;
      BEGIN
        FOR gone IN DELETE FROM redogate.subscribed_tables t WHERE t.subscription = own.name RETURNING view_name LOOP
          EXECUTE format('DROP VIEW IF EXISTS redogate.%I', gone);
        END LOOP;
        DELETE FROM redogate.subscriptions WHERE name = own.name;
      END)"},
});

constexpr const char* kOwnSubscriptions = R"(
  CREATE OR REPLACE VIEW redogate.my_subscriptions WITH (security_barrier) AS
    SELECT name, owner, group_name, is_active = 1 AS is_active, low_timeline, low_scn, high_timeline, high_scn
    FROM redogate.subscriptions WHERE redogate.may_act_as(owner);
  GRANT SELECT ON redogate.my_subscriptions TO PUBLIC)";

}  // namespace

std::span<const PostgresFunction> all_postgres_functions() { return kFunctions; }

std::string postgres_functions() {
  std::string statements;
  for (const PostgresFunction& function : kFunctions) {
    statements += fmt::format(
        "CREATE OR REPLACE FUNCTION redogate.{0}{1} LANGUAGE plpgsql {2} SET search_path = pg_catalog, pg_temp AS "
        "$body${3}$body$; "
        "{4} EXECUTE ON FUNCTION redogate.{0} {5} PUBLIC;",
        function.name, function.signature, function.is_public ? "SECURITY DEFINER" : "", function.body,
        function.is_public ? "GRANT" : "REVOKE", function.is_public ? "TO" : "FROM");
  }
  return statements + kOwnSubscriptions;
}

}  // namespace redogate::replicat
