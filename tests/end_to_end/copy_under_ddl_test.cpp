#include <gmock/gmock.h>

#include "tests/support/held_copy.h"
#include "tests/support/schema_text.h"

namespace redogate::test {
namespace {

using testing::HasSubstr;

const Link::Parameters kBothWithDdl{.extract = "DDL INCLUDE MAPPED", .replicat = "DDL INCLUDE MAPPED"};
const std::string kCopyAll = "INSTANTIATE " + kPair;
const std::string kReloadVisits = kCopyAll + ", TABLE public.visit, REPLACE";

const std::string kVisitTables = R"(
    CREATE TYPE grade AS ENUM ('silver', 'gold');
    CREATE TABLE visit (id int PRIMARY KEY, seen date, grade grade, a text, b int, old int);
    CREATE INDEX visit_a ON visit (a);
    CREATE TABLE guide (id int PRIMARY KEY, grade grade); CREATE TABLE spare (id int PRIMARY KEY);)";
const std::string kVisitRows = R"(
    INSERT INTO visit VALUES (1, '2024-03-01', 'silver', 'x', NULL, 7), (2, '2024-03-02', 'gold', 'y', 2, 7);
    INSERT INTO guide VALUES (1, 'silver'); INSERT INTO spare VALUES (1);)";

const std::vector<std::string> kChangesOfVisits{
    "ALTER TABLE visit ALTER seen TYPE timestamp; UPDATE visit SET seen = seen + interval '5 hours'",
    "ALTER TABLE visit ADD fee int DEFAULT 4, DROP old",
    "UPDATE visit SET b = 1 WHERE b IS NULL; ALTER TABLE visit ALTER b SET NOT NULL",
    "DROP INDEX visit_a; CREATE INDEX visit_fee ON visit (fee)",
    "ALTER TABLE visit RENAME a TO c; ALTER TABLE visit RENAME b TO a; ALTER TABLE visit RENAME c TO b"};
const std::string kNewLabels =
    "ALTER TYPE grade RENAME VALUE 'gold' TO 'platinum'; ALTER TYPE grade RENAME VALUE 'silver' TO 'gold'";

void change_visits(const Database& database) {
  for (const std::string& statements : kChangesOfVisits) database.sql(statements);
}

void change_everything(const Database& database) {
  change_visits(database);
  database.sql(kNewLabels);
  database.sql("DROP TABLE spare; CREATE TABLE spare (name text PRIMARY KEY); INSERT INTO spare VALUES ('new')");
  database.sql(
      "ALTER TABLE guide RENAME TO leader; CREATE TABLE tour (id int PRIMARY KEY, leader int REFERENCES leader)");
}

void expect_same_database(const Link& link) {
  link.target.sql("ALTER TABLE IF EXISTS gate DROP CONSTRAINT IF EXISTS slow");
  EXPECT_EQ(schema_and_rows(link.target), schema_and_rows(link.source));
}

TEST(CopyUnderDdl, AReloadAppliesItsTablesPendingDdl) {
  const Link link{kVisitTables + kVisitRows, "", kBothWithDdl};
  link.home.rgsci(kCopyAll);
  change_visits(link.source);
  link.source.sql("ALTER TABLE guide ADD note text");
  link.home.rgsci(kReloadVisits);
  link.carry("UPDATE visit SET fee = 5 WHERE id = 1");
  expect_same_database(link);
}

TEST(CopyUnderDdl, AReloadFollowsAPendingRename) {
  const Link link{kVisitTables + kVisitRows, kVisitTables + kVisitRows, kBothWithDdl};
  link.source.sql("ALTER TABLE visit RENAME TO stay; INSERT INTO stay (id) VALUES (3)");
  link.home.rgsci(kCopyAll + ", TABLE public.stay, REPLACE");
  link.carry();
  expect_same_database(link);
}

TEST(CopyUnderDdl, AReloadTakesThePlaceOfADroppedTable) {
  const Link link{kVisitTables + kVisitRows, kVisitTables + kVisitRows, kBothWithDdl};
  link.source.sql("INSERT INTO visit (id) VALUES (3)");
  link.source.sql("DROP TABLE visit; CREATE TABLE visit (name text PRIMARY KEY); INSERT INTO visit VALUES ('new')");
  link.home.rgsci(kReloadVisits);
  link.carry("INSERT INTO visit VALUES ('newer')");
  expect_same_database(link);
}

TEST(CopyUnderDdl, AResumeFollowsViewsAndFunctionsAndKeepsTheTablesThatAreDone) {
  const Link link{kGateOfSource + R"(
      CREATE TABLE big (id serial PRIMARY KEY); INSERT INTO big SELECT generate_series(1, 5000);
      CREATE TABLE log (id int); INSERT INTO log SELECT generate_series(1, 5000);
      CREATE FUNCTION f() RETURNS int RETURN 1; CREATE FUNCTION gone() RETURNS int RETURN 1;
      CREATE VIEW v AS SELECT id FROM big; CREATE VIEW w AS SELECT f())",
                  kGateOfTarget, kBothWithDdl};
  HeldCopy{link}.kill();
  link.source.sql("CREATE OR REPLACE FUNCTION f() RETURNS int RETURN 2; DROP FUNCTION gone; DROP VIEW v");
  link.source.sql("ALTER VIEW w RENAME TO v; CREATE VIEW w AS SELECT 3 AS three; DELETE FROM big WHERE id = 1");
  link.source.sql("ALTER TABLE log RENAME TO old_log; CREATE TABLE log (note text); INSERT INTO log VALUES ('new')");
  EXPECT_THAT(link.home.rgsci(kCopyAll), HasSubstr("Resumed, and copied 3 table(s)"));
  link.carry();
  expect_same_database(link);
  EXPECT_EQ(link.target.sql("SELECT f, three, to_regproc('gone') IS NULL FROM v, w"), "2|3|t");
}

TEST(CopyUnderDdl, AReloadLeavesAPendingChangeOfTypeToTheReplicat) {
  const Link link{kVisitTables + kVisitRows, kVisitTables + kVisitRows, kBothWithDdl};
  link.source.sql(kNewLabels);
  EXPECT_THAT(link.home.try_rgsci(kReloadVisits).err, HasSubstr("has yet to apply"));
  EXPECT_EQ(link.target.sql("SELECT count(*) FROM visit"), "2");
  link.home.rgsci("START rep\n" + kReloadVisits + "\nSTART ext\n" + kWait);
  expect_same_database(link);
}

TEST(CopyUnderDdl, TheReplicatWaitsWithDdlThatBearsOnAReload) {
  const Link link{kVisitTables + kVisitRows + kGateOfSource, kVisitTables + kVisitRows + kGateOfTarget, kBothWithDdl};
  link.home.rgsci("START ER *");
  HeldCopy reload{link, ", TABLE public.gate, TABLE public.visit, REPLACE"};
  link.source.sql("ALTER TABLE spare ADD note text; INSERT INTO spare VALUES (2)");
  wait_for("the others to flow", [&] { return link.target.sql("SELECT count(*) FROM spare") == "2"; });
  link.source.sql("INSERT INTO visit (id, grade, b) VALUES (3, 'silver', 3)");
  link.source.sql(kNewLabels);
  change_visits(link.source);
  const Outcome outcome = reload.finish();
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  link.home.rgsci(kWait);
  expect_same_database(link);
}

TEST(CopyUnderDdl, AKilledReloadResumesAfterTheReplicatHasGoneOn) {
  const Link link{kVisitTables + kVisitRows + kGateOfSource, kVisitTables + kVisitRows + kGateOfTarget, kBothWithDdl};
  link.home.rgsci("START ER *");
  HeldCopy{link, ", TABLE public.gate, TABLE public.visit, REPLACE"}.kill();
  change_visits(link.source);
  link.source.sql(kNewLabels + "; INSERT INTO guide VALUES (2, 'gold')");
  wait_for("the others to flow", [&] { return link.target.sql("SELECT count(*) FROM guide") == "2"; });
  EXPECT_THAT(link.home.rgsci("INFO rep"), HasSubstr("its tables get no changes"));
  EXPECT_THAT(link.home.rgsci("SEND rep, LOGEND"), HasSubstr("NO"));
  EXPECT_THAT(link.home.try_rgsci(kWait).err, HasSubstr("has not finished"));
  link.home.rgsci(kReloadVisits + "\n" + kWait);
  expect_same_database(link);
  wait_for("good health", [&] { return link.home.rgsci("INFO rep").find("get no changes") == std::string::npos; });
}

TEST(CopyUnderDdl, ACopyGoesOnByItselfAfterDdl) {
  const Link link{kVisitTables + kVisitRows + kGateOfSource, kGateOfTarget, kBothWithDdl};
  HeldCopy copy{link};
  change_everything(link.source);
  const Outcome outcome = copy.finish();
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  link.carry("INSERT INTO leader VALUES (2, 'gold')");
  expect_same_database(link);
}

TEST(CopyUnderDdl, AResumeBringsWhatItCreatedUpToDateWithOrWithoutDdl) {
  const std::string on_source = kVisitTables + kVisitRows + kGateOfSource;
  for (const Link::Parameters& parameters : {kBothWithDdl, Link::Parameters{}}) {
    const Link link{on_source, kGateOfTarget, parameters};
    HeldCopy{link}.kill();
    change_everything(link.source);
    HeldCopy{link}.kill();
    link.source.sql("ALTER TABLE leader ADD note text DEFAULT 'n'");
    link.home.rgsci(kCopyAll);
    link.carry("INSERT INTO leader VALUES (2, 'gold')");
    expect_same_database(link);
  }
}

TEST(CopyUnderDdl, ASchemaMayBeRestoredBeforeOrAfterTheDdl) {
  for (const bool is_restored_after : {false, true}) {
    const Link link{kVisitTables + kVisitRows, kVisitTables, kBothWithDdl};
    change_visits(link.source);
    link.source.sql(kNewLabels);
    if (is_restored_after) {
      change_visits(link.target);
      link.target.sql(kNewLabels);
    }
    link.home.rgsci(kCopyAll);
    link.carry();
    expect_same_database(link);
  }
}

TEST(CopyUnderDdl, SqliteGetsThePendingDdlToo) {
  const Link link{kVisitTables + kVisitRows, "", kBothWithDdl};
  link.home.replicat_parameters("sqlite:replica.db", "DDL INCLUDE MAPPED");
  link.home.rgsci(kCopyAll);
  link.source.sql("ALTER TABLE visit ADD fee int DEFAULT 4, DROP old");
  link.home.rgsci(kReloadVisits);
  link.carry("UPDATE visit SET fee = 5 WHERE id = 1");
  EXPECT_EQ(run_well({{"sqlite3", link.home / "replica.db", "SELECT * FROM visit WHERE id = 1"}}),
            "1|2024-03-01|silver|x||5\n");
}

}  // namespace
}  // namespace redogate::test
