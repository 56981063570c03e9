// Views, functions, policies, owners and privileges in the stream, with an extract that keeps up and one that is
// behind.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/schema_text.h"
#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// Both servers are of one version, so that their dumps can be compared.
struct SchemaStream {
  explicit SchemaStream(const std::string& setup = "", const std::string& tables = "TABLE *.*;",
                        const std::string& in_extract = "DDL INCLUDE MAPPED",
                        Cluster& sources = Cluster::shared_source())
      : source{sources.create(kRoles + setup)}, target{targets().create(kRoles + setup)} {
    home.add_extract(source, in_extract, tables);
    home.add_replicat(target.conninfo(), "DDL INCLUDE MAPPED", "MAP *.*, TARGET *.*;");
  }

  static Cluster& targets() {
    static Cluster cluster;
    return cluster;
  }

  // Each is a transaction. Returns the replicat's messages.
  std::string run(const std::vector<std::string>& transactions) const {
    for (const std::string& statements : transactions) source.sql(statements);
    home.once("ext");
    return home.once("rep");
  }

  std::string seen_by_reader(const std::string& query) const {
    try {
      return target.sql("SET ROLE stream_reader; SET row_security = on; " + query);
    } catch (const postgres::SqlError& error) {
      return error.sqlstate();
    }
  }

  inline static const std::string kRoles =
      "DO $$ BEGIN CREATE ROLE stream_reader; EXCEPTION WHEN duplicate_object THEN END $$;";
  Database source;
  Database target;
  TestHome home;
};

// Later ones rename, replace or drop what earlier ones make.
const std::vector<std::string> kMigrations{
    "DO $$ BEGIN CREATE ROLE stream_owner; EXCEPTION WHEN duplicate_object THEN END $$",
    "CREATE SCHEMA app AUTHORIZATION stream_owner; CREATE SCHEMA extra; CREATE EXTENSION citext SCHEMA extra",
    "GRANT USAGE ON SCHEMA app, extra TO PUBLIC",
    "ALTER DEFAULT PRIVILEGES FOR ROLE stream_owner IN SCHEMA app GRANT SELECT ON TABLES TO stream_reader",
    "SET ROLE stream_owner; CREATE COLLATION app.bytes (locale = 'C'); CREATE TYPE app.state AS ENUM ('new', 'old')",
    "SET ROLE stream_owner; CREATE FUNCTION app.twice(int) RETURNS int IMMUTABLE RETURN $1 * 2",
    "REVOKE ALL ON FUNCTION app.twice FROM PUBLIC; COMMENT ON FUNCTION app.twice IS 'It''s doubled'",
    R"(SET ROLE stream_owner;
       CREATE TABLE app.t (id serial PRIMARY KEY, n int DEFAULT app.twice(2) CHECK (app.twice(n) < 99), who extra.citext,
                           g int GENERATED ALWAYS AS (app.twice(n)) STORED, s app.state, c text COLLATE app.bytes)
       WITH (fillfactor = 70); INSERT INTO app.t (n) VALUES (1))",
    R"(CREATE UNIQUE INDEX doubled ON app.t (app.twice(n)) WHERE s IN ('new');
       ALTER TABLE app.t ALTER c SET STORAGE MAIN)",
    "CREATE STATISTICS app.both ON n, s FROM app.t; COMMENT ON COLUMN app.t.n IS 'count'",
    "CREATE VIEW app.v WITH (security_barrier) AS SELECT id, n FROM app.t WHERE s = 'new'",
    "CREATE VIEW app.above AS TABLE app.v; GRANT SELECT (id) ON app.above TO stream_reader",
    "CREATE MATERIALIZED VIEW app.m AS SELECT sum(g) FROM app.t; CREATE INDEX ON app.m (sum)",
    "CREATE FUNCTION app.stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.c := NEW.c || 1; RETURN NEW; END'",
    "CREATE TRIGGER stamp BEFORE UPDATE OF n ON app.t FOR EACH ROW EXECUTE FUNCTION app.stamp()",
    "CREATE RULE quiet AS ON DELETE TO app.v DO INSTEAD NOTHING",
    R"(CREATE OPERATOR app.## (function = app.twice, rightarg = int);
       CREATE AGGREGATE app.most(int) (sfunc = int4larger, stype = int))",
    "ALTER TABLE app.t ENABLE ROW LEVEL SECURITY; CREATE POLICY small ON app.t TO stream_reader USING (n < 5)",
    "INSERT INTO app.t (n, s, c) VALUES (2, 'new', 'x'); UPDATE app.t SET n = n + 1",
    "ALTER TABLE app.t RENAME n TO amount",
    "ALTER TYPE app.state RENAME VALUE 'new' TO 'fresh'",
    "ALTER FUNCTION app.twice RENAME TO double; ALTER COLLATION app.bytes SET SCHEMA extra",
    R"(ALTER VIEW app.v RENAME n TO amount; ALTER POLICY small ON app.t RENAME TO tiny;
       ALTER TABLE app.t DISABLE TRIGGER stamp)",
    "CREATE OR REPLACE VIEW app.v AS SELECT id, 0 AS amount, who FROM app.t",
    "DROP STATISTICS app.both; DROP OPERATOR app.## (NONE, int); ALTER TABLE app.t RESET (fillfactor)",
    "CREATE PROCEDURE app.passing() LANGUAGE sql BEGIN ATOMIC DELETE FROM app.t; END",
    "DROP PROCEDURE app.passing; REVOKE SELECT ON app.t FROM stream_reader; REFRESH MATERIALIZED VIEW app.m",
    "ALTER DEFAULT PRIVILEGES FOR ROLE stream_owner IN SCHEMA app REVOKE SELECT ON TABLES FROM stream_reader",
    "CREATE EXTENSION hstore SCHEMA extra; ALTER TABLE app.t ADD tags extra.hstore",
    "CLUSTER app.t USING t_pkey",
    "ALTER TABLE app.t OWNER TO postgres"};

void expect_same_database(const SchemaStream& pair) {
  EXPECT_EQ(dumped_schema(pair.target), dumped_schema(pair.source));
  EXPECT_EQ(pair.target.sql("TABLE app.t"), pair.source.sql("TABLE app.t"));
  EXPECT_EQ(pair.target.sql("TABLE app.m"), "10");
}

TEST(SchemaStreams, AnExtractThatKeepsUpBringsEachChangeInItsTransaction) {
  const SchemaStream pair;
  for (const std::string& migration : kMigrations) {
    EXPECT_THAT(pair.run({migration}), AllOf(Not(HasSubstr("RG-1026")), Not(HasSubstr("RG-1320")))) << migration;
    ASSERT_EQ(dumped_schema(pair.target), dumped_schema(pair.source)) << migration;
  }
  expect_same_database(pair);
}

TEST(SchemaStreams, AnExtractThatIsBehindEndsWithTheSameDatabase) {
  const SchemaStream pair;
  pair.run(kMigrations);
  expect_same_database(pair);
}

TEST(SchemaStreams, WhatIsOwedOutlivesALostCheckpoint) {
  const SchemaStream pair{kLedger};
  const Path checkpoint = pair.home / "dirchk/ext.cpe";
  pair.source.sql("CREATE VIEW v AS TABLE ledger; COMMENT ON TABLE ledger IS 'kept'");
  const std::string earlier = read_file(checkpoint);

  // With no DDL parameter the extract does not wait for the lock, and so writes the transaction without the view.
  pair.home.extract_parameters(pair.source, "", "TABLE *.*;");
  postgres::Connection holder = pair.source.connect();
  holder.execute("BEGIN; LOCK ledger");
  pair.run({});
  EXPECT_THROW(pair.target.sql("TABLE v"), postgres::SqlError);
  holder.execute("COMMIT");

  write_file(checkpoint, earlier);
  pair.run({ledger_rows(1, 1)});
  EXPECT_EQ(dumped_schema(pair.target), dumped_schema(pair.source));
}

TEST(SchemaStreams, WhatIsOwedShowsNoRowThatTheSourceHid) {
  const SchemaStream pair{R"(
      CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE gate (id int PRIMARY KEY); CREATE VIEW v AS TABLE t;
      GRANT SELECT ON t, v, gate TO stream_reader; ALTER TABLE t ENABLE ROW LEVEL SECURITY;
      CREATE POLICY anyone ON t USING (true); CREATE POLICY low ON t AS RESTRICTIVE USING (id < 100))"};
  pair.target.sql("INSERT INTO gate VALUES (1)");  // The replicat stops at it, between the two changes.
  pair.source.sql(R"(DROP POLICY low ON t; CREATE POLICY low ON t AS RESTRICTIVE USING (id < 10);
                     CREATE OR REPLACE VIEW v AS SELECT id FROM t WHERE id < 10; REVOKE SELECT ON gate FROM stream_reader;
                     INSERT INTO t VALUES (1), (50))");
  pair.source.sql("INSERT INTO gate VALUES (1)");
  pair.source.sql(R"(DELETE FROM t WHERE id = 50; ALTER POLICY low ON t USING (id < 99);
                     CREATE OR REPLACE VIEW v AS SELECT id FROM t WHERE id < 99; GRANT SELECT ON gate TO stream_reader)");
  pair.home.once("ext");
  pair.home.abend_of("rep");
  EXPECT_EQ(pair.target.sql("SELECT count(*) FROM t"), "2");
  EXPECT_EQ(pair.seen_by_reader("TABLE t"), "");
  EXPECT_EQ(pair.seen_by_reader("TABLE v"), "22P02");
  EXPECT_EQ(pair.seen_by_reader("TABLE gate"), "42501");

  pair.target.sql("DELETE FROM gate");
  pair.run({});
  EXPECT_EQ(pair.seen_by_reader("SELECT * FROM t, v, gate"), "1|1|1");
}

TEST(SchemaStreams, ACapturedTableBringsWhatItNeedsFromOtherSchemasAndNothingElse) {
  const SchemaStream pair{"", "TABLE public.*;"};
  pair.run({"CREATE SCHEMA lib; CREATE EXTENSION citext SCHEMA lib; CREATE FUNCTION lib.unused() RETURNS int RETURN 1",
            "CREATE FUNCTION lib.most() RETURNS int IMMUTABLE RETURN 5; CREATE TABLE lib.own (id int)"});
  pair.run({"CREATE TABLE t (id int PRIMARY KEY CHECK (id <= lib.most()), who lib.citext)"});
  EXPECT_THAT(pair.run({"CREATE VIEW beyond AS TABLE lib.own"}), HasSubstr("public.beyond"));
  pair.run({"CREATE OR REPLACE FUNCTION lib.most() RETURNS int IMMUTABLE RETURN 9", "INSERT INTO t VALUES (9, 'A')"});
  EXPECT_EQ(pair.target.sql("SELECT *, to_regproc('lib.unused'), to_regclass('lib.own') FROM t"), "9|A|NULL|NULL");
  EXPECT_THROW(pair.target.sql("INSERT INTO t VALUES (10)"), postgres::SqlError);

  pair.run({"REVOKE ALL ON FUNCTION lib.most FROM PUBLIC"});
  EXPECT_EQ(pair.target.sql("SELECT has_function_privilege('stream_reader', 'lib.most()', 'EXECUTE')"), "f");
  pair.run({"DROP FUNCTION lib.most CASCADE"});
  EXPECT_EQ(pair.target.sql("SELECT to_regproc('lib.most')"), "NULL");
}

TEST(SchemaStreams, TheTargetKeepsItsOwnGrantsAndFunctions) {
  const SchemaStream pair{
      kLedger + "CREATE FUNCTION shared() RETURNS int LANGUAGE sql AS 'SELECT 1'; GRANT INSERT ON ledger TO PUBLIC"};
  pair.target.sql("GRANT SELECT ON ledger TO stream_reader; CREATE FUNCTION own() RETURNS int RETURN 7");
  pair.run({"REVOKE INSERT ON ledger FROM PUBLIC; DROP FUNCTION shared"});
  EXPECT_EQ(pair.seen_by_reader("SELECT count(*), to_regproc('shared') FROM ledger"), "0|NULL");
  EXPECT_EQ(pair.seen_by_reader("INSERT INTO ledger VALUES (1)"), "42501");

  pair.source.sql("CREATE FUNCTION own() RETURNS int RETURN 1");
  pair.home.once("ext");
  EXPECT_THAT(pair.home.abend_of("rep"), AllOf(HasSubstr("42710"), HasSubstr("public.own")));
  pair.home.replicat_parameters(pair.target.conninfo(), "DDL\nDDLERROR 42710 IGNORE");
  pair.run({});
  pair.run({"CREATE OR REPLACE FUNCTION own() RETURNS int RETURN 2"});
  pair.run({"DROP FUNCTION own"});
  EXPECT_EQ(pair.target.sql("SELECT own()"), "7");
}

TEST(SchemaStreams, ARevokeReachesARoleThatWasRenamed) {
  const SchemaStream stream{"CREATE TABLE t (id int PRIMARY KEY)"};
  const std::string readers =
      "SELECT grantee::regrole FROM pg_class, aclexplode(relacl) WHERE relname = 't' AND grantee <> 10";
  stream.run({"CREATE ROLE clerk; CREATE ROLE idle; GRANT SELECT ON t TO clerk"});
  stream.source.cluster->admin().sql("ALTER ROLE clerk RENAME TO \"Head clerk\"; ALTER ROLE idle RENAME TO busy");
  stream.run({});
  EXPECT_EQ(stream.target.sql(readers), "\"Head clerk\"");

  stream.target.sql("ALTER ROLE \"Head clerk\" LOGIN");
  stream.source.sql("ALTER ROLE \"Head clerk\" RENAME TO former; REVOKE SELECT ON t FROM former");
  stream.home.once("ext");
  EXPECT_THAT(stream.home.abend_of("rep"), HasSubstr("rename it yourself"));
  stream.target.sql("ALTER ROLE \"Head clerk\" RENAME TO former");
  stream.run({});
  EXPECT_EQ(stream.target.sql(readers), "");
}

TEST(SchemaStreams, WhatLeavesCaptureIsClosed) {
  const SchemaStream stream{R"(CREATE SCHEMA attic; CREATE SCHEMA app; CREATE TABLE t (id int PRIMARY KEY);
                               CREATE TABLE app.u (id int PRIMARY KEY); CREATE VIEW v AS SELECT 1;
                               GRANT USAGE ON SCHEMA attic, app TO PUBLIC; GRANT SELECT ON t, app.u, v TO stream_reader)",
                            "TABLE public.*; TABLE app.*;"};
  EXPECT_EQ(stream.seen_by_reader("SELECT count(*) FROM t, app.u, v"), "0");
  stream.run({"ALTER TABLE t SET SCHEMA attic; ALTER VIEW v SET SCHEMA attic; ALTER SCHEMA app RENAME TO former"});
  for (const std::string table : {"attic.t", "attic.v", "former.u"})
    EXPECT_EQ(stream.seen_by_reader("TABLE " + table), "42501") << table;
}

TEST(SchemaStreams, WithNoSourceToAskTablesFollowAndAViewStopsTheReplicat) {
  Cluster sources{{{"archive_mode", "on"}}};
  const SchemaStream pair{
      "", "TABLE *.*;",
      "DDL\nTRANLOGOPTIONS ARCHIVEDLOGONLY\nTRANLOGOPTIONS ALTARCHIVELOGDEST " + sources.archive().string(), sources};
  pair.source.sql(R"(
      CREATE TABLE t (id serial PRIMARY KEY, s text DEFAULT coalesce(NULL, 'a') CHECK (s IN ('a', 'b')),
                      n int CHECK (CASE WHEN n > 0 THEN greatest(n, 1) END < 9));
      CREATE INDEX ON t ((s COLLATE "C")); GRANT SELECT (id) ON t TO stream_reader; ALTER TABLE t ENABLE ROW LEVEL SECURITY)");
  const std::string before_view = dumped_schema(pair.source);
  pair.source.sql("CREATE VIEW v AS TABLE t");
  pair.source.sql("INSERT INTO t DEFAULT VALUES");
  sources.archive_current_segment();
  sources.stop();

  pair.home.once("ext");
  EXPECT_THAT(pair.home.abend_of("rep"), AllOf(HasSubstr("CREATE VIEW public.v"), HasSubstr("DDLERROR 0A000")));
  EXPECT_EQ(dumped_schema(pair.target), before_view);
  pair.home.replicat_parameters(pair.target.conninfo(), "DDL\nDDLERROR 0A000 DISCARD");
  pair.home.once("rep");
  EXPECT_EQ(pair.target.sql("SELECT s FROM t"), "a");
}

}  // namespace
}  // namespace redogate::test
