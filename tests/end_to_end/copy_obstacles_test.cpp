#include <gmock/gmock.h>

#include "tests/support/held_copy.h"
#include "tests/support/schema_text.h"

namespace redogate::test {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string kInstantiation = "INSTANTIATE " + kPair;

Launch copy_in_background(const Link& link) {
  return {{PROGRAM_DIR "/rgsci", "-c", kInstantiation}, {{"REDOGATE_HOME", link.home.path()}}};
}

void wait_until_copy_meets_lock(const Database& source) {
  wait_for("the copy to meet the lock", [&] {
    return source.sql(
               "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' "
               "AND query LIKE '%LIMIT 0'") != "0";
  });
}

TEST(CopyObstacles, OldRowsPassChecksThatAreNotValidAndAKillLosesNoCheck) {
  const std::string tables = R"(
      CREATE DOMAIN small AS int; CREATE TABLE stock (id int PRIMARY KEY, n int, s small[], note text);
      CREATE TABLE part (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
      CREATE TABLE low PARTITION OF part FOR VALUES FROM (0) TO (10); CREATE DOMAIN tiny AS int; CREATE TABLE d (v tiny);)";
  std::string checks = R"(
      ALTER TABLE stock ADD CONSTRAINT "it's" CHECK (n >= 0) NOT VALID; COMMENT ON CONSTRAINT "it's" ON stock IS 'new';
      ALTER DOMAIN tiny ADD CHECK (VALUE < 10) NOT VALID; ALTER TABLE part ADD CHECK (n > 0) NOT VALID;
      CREATE TABLE high PARTITION OF part FOR VALUES FROM (10) TO (20);)";
  if (Cluster::shared_source().major() >= 18 && Cluster::shared_target().major() >= 18)
    checks += "ALTER TABLE stock ADD NOT NULL note NOT VALID;";
  const std::string rows =
      "INSERT INTO stock VALUES (1, -3); INSERT INTO part VALUES (1, 0); INSERT INTO d VALUES (99);";
  const Link link{tables + rows + checks + kGateOfSource, tables + checks + kGateOfTarget, {}};
  const std::string constraints =
      "SELECT conrelid::regclass, conname, convalidated, obj_description(oid, 'pg_constraint') FROM pg_constraint "
      "WHERE connamespace = 'public'::regnamespace ORDER BY 1, 2";
  const std::string before = link.target.sql(constraints);
  HeldCopy{link}.kill();
  link.home.rgsci(kInstantiation);
  EXPECT_EQ(link.target.contents(), link.source.contents());
  EXPECT_EQ(link.target.sql(constraints), before);

  link.target.sql(
      "ALTER TABLE stock ADD CONSTRAINT own CHECK (id > 1) NOT VALID; DELETE FROM stock; "
      "ALTER TABLE stock VALIDATE CONSTRAINT own");
  EXPECT_NE(link.home.try_rgsci(kInstantiation + ", TABLE public.stock, REPLACE").status, 0);
  link.target.sql("ALTER TABLE stock DROP CONSTRAINT own");
  EXPECT_EQ(link.target.sql(constraints), before);
}

TEST(CopyObstacles, ALoadThroughFilesPassesSuchChecksToo) {
  const std::string check = "ALTER TABLE ledger ADD CHECK (id > 1) NOT VALID;";
  const Link link{kLedger + ledger_rows(1, 3) + check, kLedger + check, {}};
  write_file(link.home / "dirprm/eload.prm",
             "SOURCEISTABLE\nSOURCEDB \"" + link.source.conninfo() + "\"\nEXTFILE ./dirdat/first\nTABLE public.*;");
  write_file(link.home / "dirprm/repload.prm", "SPECIALRUN\nEND RUNTIME\nTARGETDB \"" + link.target.conninfo() +
                                                   "\"\nEXTFILE ./dirdat/first\nMAP public.*, TARGET public.*;");
  run_well({{PROGRAM_DIR "/redogate-extract", "eload", "--home", link.home.path()}});
  link.home.once("repload");
  EXPECT_EQ(schema_and_rows(link.target), schema_and_rows(link.source));
}

TEST(CopyObstacles, TheSourcesTimeoutsAndABriefLockEndNothing) {
  const Link link{kLedger + ledger_rows(1, 3), "", {}};
  postgres::Connection holder = link.source.connect();
  for (const std::string name :
       {"lock_timeout", "statement_timeout", "idle_in_transaction_session_timeout", "idle_session_timeout"})
    holder.execute("ALTER DATABASE " + link.source.name + " SET " + name + " = '300ms'");
  if (link.source.cluster->major() >= 17)
    holder.execute("ALTER DATABASE " + link.source.name + " SET transaction_timeout = '300ms'");
  holder.execute("BEGIN; LOCK ledger");
  Process copy{copy_in_background(link)};
  wait_until_copy_meets_lock(link.source);
  holder.execute("SELECT pg_sleep(1); COMMIT");
  EXPECT_EQ(copy.wait().status, 0);
  EXPECT_EQ(link.target.sql("SELECT count(*) FROM ledger"), "3");
}

TEST(CopyObstacles, AnApplicationThatHoldsAnIndexAndWantsTheTableDoesNotDeadlock) {
  const Link link{kLedger + ledger_rows(1, 3), kLedger, {}};
  postgres::Connection application = link.source.connect();
  application.execute("BEGIN; REINDEX INDEX ledger_pkey");
  Process copy{copy_in_background(link)};
  wait_until_copy_meets_lock(link.source);
  application.execute("SELECT pg_sleep(1.5); LOCK ledger; COMMIT");
  EXPECT_EQ(copy.wait().status, 0);
  EXPECT_EQ(link.target.contents(), link.source.contents());
}

TEST(CopyObstacles, AReloadNeedsRightsOnItsTableAloneAndTouchesNothingWithoutThem) {
  const std::string tables =
      "CREATE TABLE a (id serial PRIMARY KEY); CREATE TABLE b (id serial PRIMARY KEY); INSERT INTO b DEFAULT VALUES;";
  const Link link{tables, tables, {}};
  link.source.sql("CREATE ROLE reloader LOGIN; GRANT SELECT ON a TO reloader; INSERT INTO a DEFAULT VALUES");
  write_file(link.home / "dirprm/ext.prm", "EXTRACT ext\nSOURCEDB \"" + link.source.conninfo("reloader") +
                                               "\"\nEXTTRAIL ./dirdat/aa\nTABLE public.*;");
  link.home.rgsci(kInstantiation + ", TABLE public.a, REPLACE");
  EXPECT_THAT(link.home.try_rgsci(kInstantiation + ", TABLE public.b, REPLACE").err, HasSubstr("GRANT SELECT ON"));
  link.home.extract_parameters(link.source);
  link.carry("INSERT INTO b DEFAULT VALUES");
  EXPECT_EQ(link.target.contents(), link.source.contents());
  EXPECT_EQ(link.target.sql("INSERT INTO a DEFAULT VALUES RETURNING id > 1"), "t");
}

TEST(CopyObstacles, UnloggedTablesAreCopied) {
  const Link link{kLedger + R"(
      CREATE UNLOGGED TABLE loose (id int PRIMARY KEY, note text); INSERT INTO loose VALUES (1, repeat('x', 99999));
      CREATE TABLE part (id int) PARTITION BY LIST (id); CREATE UNLOGGED TABLE one PARTITION OF part FOR VALUES IN (1);
      INSERT INTO part VALUES (1))",
                  "",
                  {}};
  link.home.rgsci(kInstantiation);
  EXPECT_EQ(link.target.contents(), link.source.contents());
  EXPECT_EQ(link.target.sql("SELECT relname FROM pg_class WHERE relpersistence = 'u' AND relkind = 'r' ORDER BY 1"),
            "loose one");
}

std::string own_reference_system(int id) {
  return "INSERT INTO spatial_ref_sys (srid, auth_name) VALUES (" + std::to_string(id) + ", 'ours');";
}

TEST(CopyObstacles, OnlyTheUsersRowsOfAnExtensionsTableAreCopied) {
  if (!Cluster::shared_source().has_extension("postgis") || !Cluster::shared_target().has_extension("postgis"))
    GTEST_SKIP() << "no PostGIS";
  const std::string marked = "SELECT srid FROM spatial_ref_sys WHERE auth_name IN ('ours', 'kept') ORDER BY 1";
  const Link link{kLedger, kLedger + "CREATE EXTENSION postgis", {}};
  link.target.sql("UPDATE spatial_ref_sys SET auth_name = 'kept' WHERE srid = 4326");
  link.carry("BEGIN; CREATE EXTENSION postgis;" + own_reference_system(990001) + "COMMIT;" +
             own_reference_system(990002));
  EXPECT_EQ(link.target.sql(marked), "4326 990001 990002");
  EXPECT_THAT(link.home.trail(), Not(HasSubstr("EPSG")));
  link.source.sql("DELETE FROM spatial_ref_sys WHERE srid = 990001;" + own_reference_system(990003));
  EXPECT_THAT(link.home.try_rgsci(kInstantiation).err, HasSubstr("spatial_ref_sys has rows"));
  link.home.rgsci(kInstantiation + ", REPLACE");
  link.carry();
  EXPECT_EQ(link.target.sql(marked), "4326 990002 990003");
}

TEST(CopyObstacles, TheWorkOfPgRepackStaysOnTheSource) {
  Cluster& server = Cluster::shared_source();
  if (!server.has_extension("pg_repack")) GTEST_SKIP() << "no pg_repack";
  const Link link{"CREATE EXTENSION pg_repack;" + kLedger + ledger_rows(1, 3),
                  kLedger + ledger_rows(1, 3),
                  {"DDL INCLUDE MAPPED", "TABLE *.*;", "DDL INCLUDE MAPPED", "MAP *.*, TARGET *.*;"}};
  run_well({{server.program("pg_repack"), "-h", "127.0.0.1", "-p", std::to_string(server.port()), "-U", "postgres",
             "-d", link.source.name, "-t", "ledger"}});
  link.carry(ledger_rows(4, 4) + "UPDATE ledger SET note = 'after' WHERE id = 1");
  EXPECT_EQ(link.target.contents(), link.source.contents());
  EXPECT_EQ(link.target.sql("SELECT to_regnamespace('repack') IS NULL, count(*) FROM pg_trigger"), "t|0");
}

}  // namespace
}  // namespace redogate::test
