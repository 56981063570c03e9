// VERIFY's comparison of the schema, owners and grants.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "admin/migration/definition_differences.h"
#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// Versions print much of this differently, and so does a server that has read its own text.
const std::string kGuardedShop = R"(
    CREATE FUNCTION norm(v varchar) RETURNS bool IMMUTABLE RETURN v IN ('a', 'b');
    CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE DOMAIN code AS varchar(9) CHECK (VALUE IN ('x', 'y'));
    CREATE TABLE sale (id int PRIMARY KEY, n int CHECK (n BETWEEN 1 AND 9 AND id > 0), state varchar(9) CHECK (state IN ('a', 'b')),
                       c code, is_open bool GENERATED ALWAYS AS (state IN ('a', 'c')) STORED);
    CREATE UNIQUE INDEX one_open ON sale (n) WHERE state IN ('a', 'b') AND norm(state);
    CREATE TABLE part (id int GENERATED ALWAYS AS IDENTITY, state varchar(9), b bool GENERATED ALWAYS AS (state IN ('a', 'c')) STORED)
      PARTITION BY LIST (state);
    CREATE TABLE part_a PARTITION OF part FOR VALUES IN ('a');
    CREATE VIEW open_sale AS SELECT id, n FROM sale WHERE state IN ('a', 'b');
    CREATE MATERIALIZED VIEW sums AS SELECT sum(n) FROM sale WHERE state IN ('a', 'b');
    CREATE TRIGGER touch BEFORE UPDATE ON sale FOR EACH ROW WHEN (NEW.state IN ('a', 'b')) EXECUTE FUNCTION touch();
    ALTER TABLE sale ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON sale USING (state IN ('a', 'b'));
    GRANT SELECT ON sale TO pg_monitor; COMMENT ON TABLE sale IS 'sold';)";

TEST(VerifySchema, AFirstCopyIsEqualHoweverItIsPrinted) {
  const Database source = Cluster::shared_source().create(kGuardedShop);
  const Database target = Cluster::shared_target().create();
  const TestHome home;
  home.add_extract(source);
  home.add_replicat(target.conninfo());
  EXPECT_THAT(home.rgsci("INSTANTIATE " + kPair + "\nVERIFY " + kPair),
              AllOf(HasSubstr("schema: "), Not(HasSubstr("differs")), Not(HasSubstr("target's own"))));
  EXPECT_EQ(target.sql("SELECT count(*) FROM pg_namespace WHERE nspname = 'redogate_trial'"), "0");
}

TEST(VerifySchema, ATableOfAnotherShapeAndABuiltInFunctionAreNoMoreOpen) {
  const Pair pair;
  pair.home.replicat_parameters(pair.target.conninfo(), "",
                                "MAP public.ledger, TARGET public.ledger, COLMAP (USEDEFAULTS, note = 'x');");
  pair.source.sql(
      "ALTER TABLE ledger ENABLE ROW LEVEL SECURITY; REVOKE EXECUTE ON FUNCTION pg_sleep(float8) FROM PUBLIC");
  pair.catch_up();
  const Outcome outcome = pair.home.try_rgsci("VERIFY " + kPair);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("public.ledger has row security off"), HasSubstr("pg_catalog.pg_sleep")));
  pair.target.sql("REVOKE EXECUTE ON FUNCTION pg_sleep(float8) FROM PUBLIC");
  pair.home.rgsci("INSTANTIATE " + kPair + "\nVERIFY " + kPair);
}

TEST(VerifySchema, EachDifferenceFailsAndIsNamed) {
  const Pair pair{"", Cluster::shared_source(), kGuardedShop};
  pair.target.sql(R"(
      DROP INDEX one_open; CREATE OR REPLACE VIEW open_sale AS SELECT id, n FROM sale WHERE state IN ('a', 'c');
      ALTER TABLE sale DISABLE ROW LEVEL SECURITY, DISABLE TRIGGER touch, ALTER n SET NOT NULL, ADD CONSTRAINT few CHECK (n < 5);
      REVOKE SELECT ON sale FROM pg_monitor; GRANT UPDATE (n) ON sale TO PUBLIC; ALTER FUNCTION touch() OWNER TO pg_monitor;
      CREATE UNIQUE INDEX strict ON sale (c); CREATE RULE quiet AS ON DELETE TO sale DO INSTEAD NOTHING;
      CREATE SCHEMA side; CREATE VIEW side.peek AS TABLE sale; GRANT SELECT ON side.peek TO PUBLIC;
      ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO PUBLIC; REFRESH MATERIALIZED VIEW sums WITH NO DATA)");
  const Outcome outcome = pair.home.try_rgsci("VERIFY " + kPair);
  EXPECT_NE(outcome.status, 0);
  for (const char* line :
       {"INDEX public.one_open is missing", "VIEW public.open_sale differs", "public.sale differs in row security",
        "TRIGGER touch ON public.sale differs in firing", "differs in the nullability of column n",
        "CONSTRAINT few ON public.sale is only on the target", "does not grant SELECT to pg_monitor",
        "grants UPDATE (n) to PUBLIC", "FUNCTION public.touch() belongs to pg_monitor",
        "INDEX public.strict is only on the target", "RULE quiet ON public.sale is only on the target",
        "VIEW side.peek is only on the target, and shows public rows", "open up the objects to come",
        "public.sums differs in populated"})
    EXPECT_THAT(outcome.out, HasSubstr(line));
  EXPECT_THAT(pair.home.try_rgsci("VERIFY " + kPair + ", NOPRIVILEGES").out,
              AllOf(HasSubstr("one_open"), Not(HasSubstr("pg_monitor"))));
  pair.home.rgsci(fmt::format("VERIFY {0}, NOSCHEMA\nVERIFY {0}, TABLE public.part", kPair));
}

TEST(VerifySchema, HarmlessObjectsOfTheTargetsOwnAreListedAndPass) {
  const Pair pair{"", Cluster::shared_source(),
                  "CREATE TABLE t (id int PRIMARY KEY, v varchar(5)); CREATE VIEW w AS SELECT 1"};
  pair.source.sql("ALTER TABLE t REPLICA IDENTITY FULL");
  pair.target.sql(
      R"(ALTER TABLE t ALTER id TYPE bigint, ALTER v TYPE text, ADD seen date DEFAULT now(); CREATE INDEX by_v ON t (v);
                     CREATE TABLE notes (id int PRIMARY KEY); CREATE VIEW report AS TABLE t; DROP VIEW w)");
  EXPECT_NE(pair.home.try_rgsci("VERIFY " + kPair).status, 0);
  EXPECT_THAT(
      pair.home.rgsci("VERIFY " + kPair + ", EXCLUDE public.w"),
      AllOf(HasSubstr("INDEX public.by_v is the target's own"), HasSubstr("TABLE public.notes is the target's own"),
            HasSubstr("VIEW public.report is the target's own"), HasSubstr("column seen of its own"),
            HasSubstr("wider than integer")));
}

TEST(VerifySchema, AColumnThatNeedsAValueAndARoleAboveThePoliciesFail) {
  const Pair pair{"", Cluster::shared_source(), R"(
      CREATE ROLE above_policies; CREATE TABLE t (id int PRIMARY KEY); ALTER TABLE t ENABLE ROW LEVEL SECURITY;
      GRANT SELECT ON t TO above_policies)"};
  pair.target.sql(R"(ALTER TABLE t ADD site text NOT NULL; ALTER ROLE above_policies BYPASSRLS;
                     CREATE FUNCTION f() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
                     CREATE EVENT TRIGGER watch ON sql_drop EXECUTE FUNCTION f())");
  const Outcome outcome = pair.home.try_rgsci("VERIFY " + kPair);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("no value for its own column site"), HasSubstr("above_policies is exempt")));
  pair.target.sql("ALTER TABLE t ALTER site SET DEFAULT 'here'; ALTER ROLE above_policies NOBYPASSRLS");
  EXPECT_THAT(pair.home.rgsci("VERIFY " + kPair), HasSubstr("watch is the target's own"));
}

TEST(VerifySchema, AWiderTypeHoldsEveryValue) {
  for (const auto& [from, to] : {std::pair{"integer", "bigint"},
                                 {"integer", "numeric(12,2)"},
                                 {"character varying(5)", "text"},
                                 {"numeric(5,2)", "numeric(7,3)"},
                                 {"timestamp(3) with time zone", "timestamp with time zone"},
                                 {"smallint[]", "integer[]"}}) {
    EXPECT_TRUE(admin::is_wider_type(from, to)) << from;
    EXPECT_FALSE(admin::is_wider_type(to, from)) << from;
  }
  EXPECT_FALSE(admin::is_wider_type("numeric(5,2)", "numeric(5,3)"));
  EXPECT_FALSE(admin::is_wider_type("character(5)", "character(9)"));
  EXPECT_FALSE(admin::is_wider_type("integer", "text"));
}

}  // namespace

}  // namespace redogate::test
