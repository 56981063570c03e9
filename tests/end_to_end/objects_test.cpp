// Sequences and large objects.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Objects, SequencesStayAheadOfEveryNumberInUse) {
  const Pair pair{
      "SEQUENCE public.named;", Cluster::shared_source(),
      "CREATE TABLE up (id serial PRIMARY KEY); CREATE TABLE down (id int GENERATED ALWAYS AS IDENTITY (INCREMENT -3));"
      "CREATE SEQUENCE named; CREATE SEQUENCE unnamed"};
  pair.target.sql("ALTER SEQUENCE up_id_seq RENAME TO its_own_name");
  pair.source.sql(
      "INSERT INTO up SELECT FROM generate_series(1, 100); INSERT INTO down SELECT FROM generate_series(1, 100)");
  pair.source.sql("BEGIN; SELECT setval('named', 500), nextval('unnamed'); ROLLBACK");
  pair.home.once("ext");  // That value has to last until a commit comes.
  pair.catch_up();
  EXPECT_EQ(
      pair.target.sql(
          "SELECT nextval('its_own_name') > 100, nextval('down_id_seq') < -298, nextval('named'), nextval('unnamed')"),
      "t|t|501|1");
  pair.target.sql("SELECT setval('named', 9000)");
  pair.source.sql("SELECT setval('named', 600)");
  pair.catch_up();
  EXPECT_EQ(pair.target.sql("SELECT nextval('named')"), "9001");
}

TEST(Objects, ARestartOfASequenceCountsOnlyIfItCommits) {
  const Pair pair{"", Cluster::shared_source(), "CREATE TABLE t (id serial PRIMARY KEY)"};
  pair.source.sql("INSERT INTO t SELECT FROM generate_series(1, 50)");
  pair.source.sql("BEGIN; TRUNCATE t RESTART IDENTITY; ROLLBACK");
  pair.catch_up();
  EXPECT_EQ(pair.target.sql("SELECT nextval('t_id_seq') > 50"), "t");
  pair.source.sql("TRUNCATE t RESTART IDENTITY");
  pair.catch_up();
  EXPECT_EQ(pair.target.sql("SELECT nextval('t_id_seq')"), "1");
}

TEST(Objects, ASequenceGoesBackOnlyIfItsTableHasNoRowsThatTheSourceLacks) {
  const Pair pair{
      "", Cluster::shared_source(),
      "CREATE TABLE plain (id serial); CREATE TABLE history (id serial); CREATE TABLE left_out (id serial)"};
  pair.home.replicat_parameters(pair.target.conninfo(), "MAPEXCLUDE public.left_out",
                                "MAP public.history, TARGET public.history, IGNOREDELETES;\nMAP public.p*, TARGET "
                                "public.*;\nMAP public.l*, TARGET public.*;");
  for (const char* value : {"500", "7"}) {
    pair.source.sql(fmt::format("SELECT setval(oid, {}) FROM pg_class WHERE relkind = 'S'", value));
    pair.catch_up();
  }
  EXPECT_EQ(pair.target.sql("SELECT nextval('plain_id_seq'), nextval('history_id_seq'), nextval('left_out_id_seq')"),
            "8|501|1");
}

TEST(Objects, ASkippedTransactionStillMovesItsSequence) {
  const Pair pair{"", Cluster::shared_source(), "CREATE TABLE t (id serial PRIMARY KEY)"};
  const std::string insert = "INSERT INTO t DEFAULT VALUES";
  pair.source.sql(insert);
  const std::string position = pair.source.sql("SELECT pg_current_wal_lsn() - 1");
  pair.source.sql(insert);  // Its number was logged with the first.
  pair.home.once("ext");
  pair.home.rgsci("START rep AFTERCSN " + position);
  wait_for("the second row", [&] { return pair.target.sql("TABLE t") == "2"; });
  EXPECT_EQ(pair.target.sql("SELECT nextval('t_id_seq') > 2"), "t");
}

TEST(Objects, ASequenceThatGetsItsOwnerLaterBringsItsValue) {
  const Pair pair{"DDL"};
  pair.source.sql("CREATE SEQUENCE late; SELECT setval('late', 100)");
  pair.catch_up();
  pair.source.sql("ALTER SEQUENCE late OWNED BY ledger.id");
  pair.catch_up();
  EXPECT_EQ(pair.target.sql("SELECT nextval('late')"), "101");
}

TEST(Objects, ASequenceThatIsUsedAndNotCapturedIsWarnedOf) {
  const Database source = Cluster::shared_source().create(
      "CREATE SEQUENCE free; CREATE TABLE t (id serial PRIMARY KEY, n int DEFAULT nextval('free'))");
  const TestHome home;
  home.add_extract(source);
  EXPECT_THAT(home.once("ext"), testing::AllOf(HasSubstr("add SEQUENCE public.free;"), Not(HasSubstr("t_id_seq"))));
}

TEST(Objects, ASequenceThatTheTargetLacksOrRefusesIsNamed) {
  const Pair pair{"", Cluster::shared_source(), "CREATE TABLE a (id serial); CREATE TABLE b (id serial)"};
  pair.target.sql("DROP SEQUENCE a_id_seq CASCADE; ALTER SEQUENCE b_id_seq MAXVALUE 5");
  pair.source.sql("INSERT INTO a DEFAULT VALUES");
  pair.home.once("ext");
  EXPECT_THAT(pair.home.once("rep"), HasSubstr("the target has no sequence public.a_id_seq"));
  pair.source.sql("INSERT INTO b DEFAULT VALUES");
  pair.home.once("ext");
  EXPECT_THAT(pair.home.abend_of("rep"), HasSubstr("sequence public.b_id_seq the value 33"));
}

TEST(Objects, LargeObjectsEndUpEqualAfterRandomWritesAndTruncations) {
  const Pair pair{"GETLARGEOBJECTS"};
  std::mt19937 random{5};
  const auto place = [&] { return random() % 2 == 0 ? random() % 12 * 2048 : random() % 25'000; };
  postgres::Connection source = pair.source.connect();
  const std::string contents =
      "SELECT oid, length(lo_get(oid)), md5(lo_get(oid)) FROM pg_largeobject_metadata ORDER BY 1";
  for (int round = 0; round < 12; ++round) {
    source.execute(
        "SELECT lo_create(id) FROM generate_series(70000, 70019) id WHERE id NOT IN (SELECT oid::int FROM "
        "pg_largeobject_metadata)");
    if (round % 3 == 0) source.execute("CHECKPOINT");
    source.execute("BEGIN");
    for (int count = 0; count < 60; ++count) {
      const auto id = 70'000 + random() % 20;
      for (auto left = 1 + random() % 3; left > 0; --left) {
        source.execute(random() % 3 == 0 ? fmt::format("SELECT lo_truncate(lo_open({}, 131072), {})", id, place())
                                         : fmt::format("SELECT lo_put({}, {}, (SELECT string_agg(sha256(int4send(k * "
                                                       "{})), '') FROM generate_series(1, {}) k))",
                                                       id, place(), random() % 3, 1 + random() % 150));
      }
    }
    source.execute(fmt::format("SELECT lo_unlink({}); {}", 70'000 + random() % 20, round == 4 ? "ROLLBACK" : "COMMIT"));
    pair.catch_up();
    ASSERT_EQ(pair.target.sql(contents), pair.source.sql(contents)) << "round " << round;
  }
  EXPECT_THAT(pair.home.trail(), testing::AllOf(HasSubstr("LOB WRITE"), HasSubstr("LOB TRIM"), HasSubstr("LOB ERASE")));
}

TEST(Objects, LargeObjectsThatAreNotAskedForAreWarnedOf) {
  const Pair pair;
  pair.source.sql("SELECT lo_from_bytea(70000, 'abc')");
  EXPECT_THAT(pair.home.once("ext"), HasSubstr("add GETLARGEOBJECTS"));
  EXPECT_THAT(pair.home.trail(), Not(HasSubstr("LOB")));
  pair.home.extract_parameters(pair.source, "GETLARGEOBJECTS");
  pair.source.sql("SELECT lo_put(70000, 1, 'x')");
  pair.home.once("ext");
  EXPECT_THAT(pair.home.abend_of("rep"), HasSubstr("LOB WRITE of large object 70000"));
  pair.home.replicat_parameters(pair.target.conninfo(), "IGNORELARGEOBJECTS");
  EXPECT_THAT(pair.home.once("rep"), HasSubstr("large object 70000 is skipped"));
}

}  // namespace
}  // namespace redogate::test
