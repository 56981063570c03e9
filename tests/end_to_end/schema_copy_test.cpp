#include <fmt/core.h>
#include <gmock/gmock.h>

#include "common/postgres/schema/catalog_reader.h"
#include "tests/support/schema_text.h"
#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string kAllTables = "TABLE *.*;";
const std::string kAllMaps = "MAP *.*, TARGET *.*;";

std::string every_object() { return read_file(Path{SOURCE_DIR} / "tests/end_to_end/every_object.sql"); }

// Both servers are of one version, so that their dumps can be compared.
struct SchemaCopy {
  explicit SchemaCopy(const std::string& on_source, const std::string& on_target = "",
                      const std::string& tables = kAllTables, const std::string& maps = kAllMaps)
      : source{Cluster::shared_source().create(on_source)}, target{targets().create(on_target)} {
    home.add_extract(source, "DDL", tables);
    home.add_replicat(target.conninfo(), "DDL", maps);
  }

  static Cluster& targets() {
    static Cluster cluster;
    return cluster;
  }

  Outcome try_to_copy() const { return home.try_rgsci("INSTANTIATE " + kPair); }
  // What it has left out.
  std::string copy() const {
    const Outcome outcome = try_to_copy();
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.err;
  }

  // A role that may do no more than write rows and make tables.
  void run_as(const std::string& role, const std::string& parameters = "") const {
    target.sql(
        fmt::format("CREATE ROLE {0} LOGIN; GRANT CREATE ON DATABASE {1} TO {0}; GRANT CREATE ON SCHEMA public TO {0}",
                    role, target.name));
    home.replicat_parameters(target.conninfo(role), "DDL\nDBOPTIONS NOSUPPRESSTRIGGERS\n" + parameters, kAllMaps);
  }

  Database source;
  Database target;
  TestHome home;
};

TEST(SchemaCopies, EveryKindOfObjectDumpsAsOnTheSource) {
  const SchemaCopy pair{every_object(), "ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO PUBLIC"};
  pair.source.sql("CREATE TABLE private (id int)");
  EXPECT_THAT(pair.copy(), Not(HasSubstr("not created")));
  pair.target.sql("ALTER DEFAULT PRIVILEGES IN SCHEMA public REVOKE ALL ON TABLES FROM PUBLIC");
  EXPECT_EQ(dumped_schema(pair.target), dumped_schema(pair.source));
  EXPECT_EQ(pair.target.sql("SELECT * FROM shop.sums ORDER BY id"), "10|2 11|1");
  EXPECT_EQ(pair.target.sql("SELECT relispopulated FROM pg_class WHERE relname = 'unfilled'"), "f");
  EXPECT_EQ(pair.target.sql("SELECT rolcanlogin, rolpassword IS NULL FROM pg_authid WHERE rolname = 'keeper'"), "f|t");
}

TEST(SchemaCopies, ARestoredSchemaIsCompleted) {
  const SchemaCopy pair{every_object(), "DO $$ BEGIN CREATE ROLE guest; EXCEPTION WHEN duplicate_object THEN END $$"};
  const Cluster& sources = *pair.source.cluster;
  const std::string first_part =
      run_well({{sources.program("pg_dump"), "--section=pre-data", "--no-owner", "--no-acl", pair.source.conninfo()}});
  run_well({{sources.program("psql"), "-X", "-v", "ON_ERROR_STOP=1", pair.target.conninfo()}, {}, first_part});
  EXPECT_THAT(pair.copy(), Not(HasSubstr("not created")));
  EXPECT_EQ(dumped_schema(pair.target), dumped_schema(pair.source));
}

TEST(SchemaCopies, AMapRenamesWhatTheSqlNamesButNotItsConstants) {
  const SchemaCopy pair{R"(
      CREATE SCHEMA a; CREATE EXTENSION citext; CREATE SEQUENCE a.q; CREATE FUNCTION a.t(int) RETURNS int IMMUTABLE RETURN $1;
      CREATE TABLE a.t (id int PRIMARY KEY DEFAULT nextval('a.q'), v citext DEFAULT 'a.t'); CREATE INDEX ON a.t (a.t(id));
      CREATE TABLE a.u (id int REFERENCES a.t); CREATE VIEW a.w AS SELECT t.id, v, a.t(u.id) FROM a.t, a.u;
      INSERT INTO a.t DEFAULT VALUES; INSERT INTO a.u VALUES (1))",
                        "CREATE SCHEMA addons; CREATE EXTENSION citext SCHEMA addons", "TABLE a.*;",
                        "MAP a.*, TARGET b.*_copy;"};
  EXPECT_THAT(pair.copy(), Not(HasSubstr("not created")));
  EXPECT_EQ(pair.target.sql("TABLE b.w_copy"), "1|a.t|1");
  EXPECT_EQ(pair.target.sql("SELECT setval('b.q', 7); INSERT INTO b.t_copy DEFAULT VALUES RETURNING *"), "8|a.t");
  EXPECT_EQ(pair.target.sql("SELECT to_regnamespace('a') IS NULL"), "t");
}

TEST(SchemaCopies, WhatIsNeededComesAndWhatNeedsATableThatIsLeftOutIsListed) {
  const SchemaCopy pair{R"(
      CREATE SCHEMA lib; CREATE DOMAIN lib.small int CHECK (VALUE < 10); CREATE FUNCTION lib.unused() RETURNS int RETURN 1;
      CREATE TABLE secret (id int PRIMARY KEY); CREATE TABLE t (id lib.small REFERENCES secret); CREATE VIEW w AS TABLE secret;
      ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY anyone ON t USING (true);
      CREATE POLICY listed ON t AS RESTRICTIVE USING (id IN (TABLE secret)))",
                        "", "TABLE public.*;\nTABLEEXCLUDE public.secret"};
  EXPECT_THAT(pair.copy(), AllOf(HasSubstr("VIEW public.w: it needs TABLE public.secret"), HasSubstr("t_id_fkey"),
                                 HasSubstr("POLICY listed"), HasSubstr("POLICY anyone")));
  EXPECT_EQ(
      pair.target.sql("SELECT relrowsecurity, (SELECT count(*) FROM pg_policy) FROM pg_class WHERE relname = 't'"),
      "t|0");
  EXPECT_EQ(pair.target.sql(
                "SELECT to_regproc('lib.unused') IS NULL, count(*) FROM pg_constraint WHERE conname = 'small_check'"),
            "t|1");
}

TEST(SchemaCopies, AReshapedTableHidesItsRowsAndListsAllThatItLacks) {
  std::string setup =
      "CREATE TYPE e AS ENUM ('a'); CREATE TABLE t (id int PRIMARY KEY, v e); ALTER TABLE t ENABLE ROW LEVEL SECURITY;";
  for (int index = 0; index < 12; ++index) setup += fmt::format("CREATE INDEX i{} ON t (v);", index);
  const SchemaCopy pair{setup, "", kAllTables, "MAP public.t, TARGET public.t, COLMAP (USEDEFAULTS, n = 1);"};
  EXPECT_THAT(pair.copy(), AllOf(HasSubstr("INDEX i0 of public.t"), HasSubstr("INDEX i11 of public.t")));
  EXPECT_EQ(pair.target.sql("SELECT relrowsecurity FROM pg_class WHERE relname = 't'"), "t");
}

TEST(SchemaCopies, ATableOfTheTargetsOwnDesignGetsOnlyRowSecurity) {
  const SchemaCopy pair{
      "CREATE TABLE t (id int PRIMARY KEY); ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (id > "
      "0)",
      "CREATE TABLE t (id int, site text)"};
  EXPECT_THAT(pair.copy(), HasSubstr("of another design"));
  EXPECT_EQ(
      pair.target.sql(
          "SELECT relhasindex, relrowsecurity, (SELECT polname FROM pg_policy) FROM pg_class WHERE relname = 't'"),
      "f|t|p");
}

TEST(SchemaCopies, MissingRightsAreFoundFirstWithTheStatementsThatGiveThem) {
  const SchemaCopy pair{
      "CREATE ROLE landlord; CREATE TABLE t (id int PRIMARY KEY); ALTER TABLE t OWNER TO landlord; INSERT INTO t "
      "VALUES (1)"};
  pair.run_as("mover");
  const std::string allowing = R"(CREATE ROLE "landlord" NOLOGIN; GRANT "landlord" TO mover;)";
  EXPECT_THAT(pair.try_to_copy().err, AllOf(HasSubstr(allowing), HasSubstr("IGNOREOWNERS")));
  EXPECT_EQ(pair.target.sql("SELECT to_regclass('t') IS NULL"), "t");
  pair.target.sql(allowing);
  pair.copy();
  EXPECT_EQ(pair.target.sql("SELECT id, relowner::regrole FROM t, pg_class WHERE relname = 't'"), "1|landlord");
}

TEST(SchemaCopies, IgnoreOwnersGivesNoGrantsAndRefusesCodeThatRowsWouldRun) {
  const SchemaCopy pair{R"(
      CREATE ROLE tenant; CREATE FUNCTION f(int) RETURNS int IMMUTABLE SECURITY DEFINER RETURN $1;
      CREATE TABLE t (id int PRIMARY KEY); CREATE INDEX risky ON t (f(id)); GRANT SELECT ON t TO tenant, PUBLIC)"};
  pair.run_as("hosted", "DDLOPTIONS IGNOREOWNERS");
  EXPECT_THAT(pair.try_to_copy().err, HasSubstr("INDEX risky of public.t would run a user's function"));
  pair.source.sql("DROP INDEX risky");
  pair.copy();
  EXPECT_EQ(
      pair.target.sql(
          "SELECT relowner::regrole, relacl IS NULL, to_regrole('tenant') IS NULL FROM pg_class WHERE relname = 't'"),
      "hosted|t|t");
  EXPECT_EQ(pair.target.sql("SELECT has_function_privilege('public', 'f(int)', 'EXECUTE')"), "f");
}

TEST(SchemaCopies, TheSecretsOfAUserMappingStayOnTheSource) {
  const SchemaCopy pair{R"(
      CREATE TABLE t (id int); CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s FOREIGN DATA WRAPPER w;
      CREATE USER MAPPING FOR PUBLIC SERVER s OPTIONS (user 'me', password 'hunter2', token 'hunter3'))"};
  EXPECT_THAT(pair.copy(), AllOf(HasSubstr("password, token"), Not(HasSubstr("hunter"))));
  EXPECT_EQ(pair.target.sql("SELECT umoptions FROM pg_user_mappings"), "{user=me}");
}

TEST(SchemaCopies, ARoleWithNoRightsReadsTheSameDefinitionsWholeAndOneByOne) {
  const Database database = Cluster::shared_source().create(every_object() + "CREATE ROLE onlooker LOGIN");
  postgres::Connection superuser = database.connect();
  postgres::Connection onlooker{{database.conninfo("onlooker")}, "test"};
  superuser.execute("BEGIN");
  onlooker.execute("BEGIN");
  const std::vector<Definition> all = postgres::read_definitions(superuser);
  EXPECT_EQ(postgres::read_definitions(onlooker).size(), all.size());
  EXPECT_GT(all.size(), 90U);
  for (const Definition& definition : all) {
    if (definition.kind == "USER MAPPING") continue;
    EXPECT_EQ(to_string(postgres::read_definitions(onlooker, {&definition.address, 1}).at(0)), to_string(definition));
  }
}

}  // namespace
}  // namespace redogate::test
