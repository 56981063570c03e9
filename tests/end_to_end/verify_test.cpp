// VERIFY succeeds only if all rows, sequences and large objects were compared and are equal.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string kVerifyPair = "VERIFY " + kPair;

// What a VERIFY that must fail prints.
std::string objections_of(const Pair& pair, const std::string& more = "") {
  const Outcome outcome = pair.home.try_rgsci(kVerifyPair + more);
  EXPECT_NE(outcome.status, 0) << outcome.out;
  return outcome.out + outcome.err;
}

TEST(Verify, RowsThatAStoppedOrAbendedReplicatHoldsBackFail) {
  const Pair pair{"", Cluster::shared_source(), kLedger + "CREATE TABLE calm (id int)"};
  pair.source.sql(ledger_rows(1, 2));
  EXPECT_THAT(objections_of(pair), AllOf(HasSubstr("2 in flight"), HasSubstr("REPLICAT REP is not running"),
                                         HasSubstr("public.calm: 0 row(s), equal")));
  objections_of(pair, ", REPAIR");
  EXPECT_EQ(pair.target.sql("SELECT count(*) FROM ledger"), "0");
  pair.target.sql(ledger_rows(1, 1));
  pair.home.abend_of("rep");
  EXPECT_THAT(objections_of(pair), HasSubstr("REPLICAT REP has abended"));
}

TEST(Verify, ItWaitsForARunningReplicatUpToTheTimeout) {
  const Pair pair;
  pair.home.rgsci("START ER *");
  postgres::Connection holder = pair.target.connect();
  holder.execute("BEGIN; LOCK ledger IN SHARE MODE");
  pair.source.sql(ledger_rows(1, 2));
  EXPECT_THAT(objections_of(pair, ", TIMEOUT 1 SECOND"), HasSubstr("did not catch up"));
  Process verify{{{PROGRAM_DIR "/rgsci", "-c", kVerifyPair}, {{"REDOGATE_HOME", pair.home.path()}}}};
  holder.execute("SELECT pg_sleep(3); COMMIT");
  EXPECT_EQ(verify.wait().status, 0);
}

TEST(Verify, ARowThatNeverRestsIsJudged) {
  const Pair pair{"", Cluster::shared_source(), R"(
      CREATE TABLE hot (id int PRIMARY KEY, n int, big text); ALTER TABLE hot ALTER big SET STORAGE EXTERNAL;
      INSERT INTO hot VALUES (1, 0, repeat('x', 9000)); CREATE TABLE moving (id int PRIMARY KEY); INSERT INTO moving VALUES (0);
      CREATE TABLE bag (n int); ALTER TABLE bag REPLICA IDENTITY FULL; INSERT INTO bag VALUES (0), (0))"};
  pair.home.rgsci("START ER *");
  const Process load{
      {pair.source.pgbench({"-n", "-R", "300", "-T", "100", "-f", "-"}),
       {},
       "BEGIN;\nUPDATE hot SET n = n + 1;\nUPDATE moving SET id = id + 1;\nUPDATE bag SET n = n + 1;\nCOMMIT;"}};
  wait_for("the load", [&] { return pair.target.sql("SELECT n > 50 FROM hot") == "t"; });
  for (int round = 0; round < 3; ++round) EXPECT_THAT(pair.home.rgsci(kVerifyPair), Not(HasSubstr("not judged")));
  pair.target.sql("UPDATE hot SET big = 'lost'");  // The log never has this value again.
  EXPECT_THAT(objections_of(pair), HasSubstr("(id = 1) is different: big is lost"));
}

TEST(Verify, ValuesAreTheSourcesOwn) {
  const auto verify = [](const std::string& type, const std::string& value, const std::string& on_target) {
    const Pair pair{
        "", Cluster::shared_source(),
        fmt::format("CREATE TABLE t (id int PRIMARY KEY, v {}); INSERT INTO t VALUES (1, '{}')", type, value)};
    pair.target.sql(fmt::format("ALTER TABLE t ALTER v TYPE {0} USING v::{0}", on_target));
    return pair.home.try_rgsci(kVerifyPair + ", NOSCHEMA");
  };
  const Outcome rounded = verify("numeric(10,3)", "1.234", "numeric(10,1)");
  EXPECT_NE(rounded.status, 0);
  EXPECT_THAT(rounded.out, AllOf(HasSubstr("1.234"), Not(HasSubstr("redogate_"))));
  EXPECT_NE(verify("timestamp", "2024-03-01 10:30", "date").status, 0);
  EXPECT_NE(verify("text", "abcdef", "varchar(3)").status, 0);
  EXPECT_NE(verify("text", "a ", "char(4)").status, 0);
  EXPECT_EQ(verify("int", "7", "bigint").status, 0);
  EXPECT_EQ(verify("varchar(5)", "abc", "text").status, 0);
}

TEST(Verify, WhatCannotBeComparedFailsUnlessItIsNamed) {
  const Pair pair{"", Cluster::shared_source(), kLedger + "CREATE TABLE history (id int)"};
  pair.home.replicat_parameters(
      pair.target.conninfo(), "",
      "MAP public.ledger, TARGET public.ledger; MAP public.history, TARGET public.history, INSERTALLRECORDS;");
  EXPECT_THAT(objections_of(pair),
              AllOf(HasSubstr("public.history: not compared"), HasSubstr("EXCLUDE public.history")));
  EXPECT_THAT(pair.home.rgsci(kVerifyPair + ", EXCLUDE public.hist*"), HasSubstr("public.history: left out"));
}

TEST(Verify, RowsInAPartitionOrChildThatOnlyTheTargetHasFail) {
  const Pair pair{"", Cluster::shared_source(), kLedger + "CREATE TABLE t (id int) PARTITION BY RANGE (id)"};
  pair.target.sql(R"(CREATE SCHEMA own; CREATE TABLE own.low PARTITION OF t FOR VALUES FROM (0) TO (9);
                     CREATE TABLE own.kid () INHERITS (ledger))");
  pair.home.rgsci(kVerifyPair);
  pair.target.sql("INSERT INTO t VALUES (1); INSERT INTO own.kid VALUES (1)");
  EXPECT_THAT(objections_of(pair), AllOf(HasSubstr("own.low is a partition of public.t only on the target"),
                                         HasSubstr("own.kid is a child of public.ledger")));
  pair.home.rgsci(kVerifyPair + ", EXCLUDE own.*");
}

TEST(Verify, DdlInFlightConcernsOnlyItsTable) {
  const Pair pair{"DDL", Cluster::shared_source(), kLedger + "CREATE TABLE calm (id int)"};
  pair.home.replicat_parameters(pair.target.conninfo(), "DDL INCLUDE MAPPED");
  pair.source.sql("ALTER TABLE ledger ADD more int;" + ledger_rows(1, 1));
  EXPECT_THAT(objections_of(pair),
              AllOf(HasSubstr("public.calm: 0 row(s), equal"), HasSubstr("public.ledger: not compared")));
  pair.home.rgsci("START ER *\n" + kVerifyPair);
}

TEST(Verify, RepairWritesWhatTheReplicatCan) {
  const Pair pair{"", Cluster::shared_source(), R"(
      CREATE SCHEMA lib; CREATE FUNCTION lib.twice(int) RETURNS int IMMUTABLE RETURN 2 * $1;
      CREATE FUNCTION lib.outer_twice(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN twice($1); END';
      SET search_path = public, lib; CREATE DOMAIN small AS int;
      CREATE TABLE t (id int PRIMARY KEY, n int GENERATED ALWAYS AS IDENTITY, u int UNIQUE, d int UNIQUE DEFERRABLE,
                      g int GENERATED ALWAYS AS (lib.outer_twice(u)) STORED);
      INSERT INTO t (id, u, d) SELECT i, i, i FROM generate_series(1, 4) i)"};
  pair.target.sql(fmt::format("ALTER DATABASE {} SET search_path = public, lib", pair.target.name));
  const auto repair_after = [&](const std::string& damage) {
    pair.target.sql("SET search_path = public, lib;" + damage);
    pair.home.rgsci(kVerifyPair + ", REPAIR");
    const std::string rows = "SELECT id, n, u, d, g FROM t ORDER BY id";
    EXPECT_EQ(pair.target.sql(rows), pair.source.sql(rows)) << damage;
  };
  repair_after(
      "ALTER TABLE t ADD own text; UPDATE t SET own = 'mine'; UPDATE t SET n = DEFAULT WHERE id = 1; UPDATE t SET u = "
      "9 WHERE id = 2");
  repair_after("UPDATE t SET u = u + 10; UPDATE t SET u = 15 - u, d = 5 - d");
  EXPECT_EQ(pair.target.sql("SELECT count(own) FROM t"), "4");
  repair_after("DELETE FROM t WHERE id = 3");
}

TEST(Verify, ASequenceMayBeAheadButNotBehind) {
  const Pair pair{"", Cluster::shared_source(), R"(
      CREATE SEQUENCE down INCREMENT -1; CREATE SEQUENCE loose; CREATE TABLE t (id serial, d int DEFAULT nextval('down'));
      INSERT INTO t SELECT FROM generate_series(1, 5); SELECT nextval('loose'))"};
  pair.target.sql("SELECT setval('t_id_seq', 99)");
  pair.home.rgsci(kVerifyPair);
  pair.target.sql("SELECT setval('t_id_seq', 5, false), setval('down', -4), setval('loose', 1, false)");
  EXPECT_THAT(objections_of(pair), AllOf(HasSubstr("public.t_id_seq is behind: its next number is 5"),
                                         HasSubstr("public.down is behind"), HasSubstr("public.loose is behind")));
  pair.home.rgsci(kVerifyPair + ", NOSEQUENCES\n" + kVerifyPair + ", REPAIR");
  EXPECT_EQ(pair.target.sql("SELECT nextval('t_id_seq') > 5, nextval('down') < -5, nextval('loose') > 1"), "t|t|t");
}

TEST(Verify, LargeObjectsAreComparedAndRepaired) {
  const Pair pair{"", Cluster::shared_source(), kLedger + R"(
      SELECT lo_from_bytea(9000 + i, convert_to(repeat('a', CASE i WHEN 1 THEN 2500000 ELSE i END), 'UTF8')) FROM generate_series(0, 1100) i)"};
  pair.target.sql("SELECT lo_create(7777)");
  EXPECT_THAT(pair.home.rgsci(kVerifyPair),
              AllOf(HasSubstr("1101 compared"), HasSubstr("1 large object(s) are the target's own")));
  pair.target.sql(
      "SELECT lo_put(9001, 2400000, 'b'), lo_put(9000, 0, 'b'), lo_unlink(10100); GRANT SELECT ON LARGE OBJECT 9002 TO "
      "PUBLIC");
  EXPECT_THAT(objections_of(pair),
              AllOf(HasSubstr("9001 has other contents"), HasSubstr("9000 has other contents"),
                    HasSubstr("10100 is missing"), HasSubstr("9002 has another owner or other grants")));
  pair.home.rgsci(kVerifyPair + ", NOLARGEOBJECTS\n" + kVerifyPair + ", REPAIR\n" + kVerifyPair);
  const std::string all =
      "SELECT md5(string_agg(lo_get(oid), ',' ORDER BY oid)) FROM pg_largeobject_metadata WHERE oid <> 7777";
  EXPECT_EQ(pair.target.sql(all), pair.source.sql(all));
  pair.source.sql("SELECT lo_unlink(9005)");
  EXPECT_THAT(objections_of(pair), HasSubstr("9005 is in flight"));
}

}  // namespace
}  // namespace redogate::test
