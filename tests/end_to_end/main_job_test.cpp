// Exactly once through kills and crashes; and bad input, which stops a group and loses nothing.
#include <gmock/gmock.h>

#include <random>
#include <thread>

#include "tests/support/messages.h"
#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

Outcome try_to_add(const TestHome& home, const std::string& conninfo) {
  write_file(home / "dirprm/ext.prm",
             "EXTRACT ext\nSOURCEDB \"" + conninfo +
                 "\"\nEXTTRAIL ./dirdat/aa\nTRANLOGOPTIONS LOGRETENTION DISABLED\nTABLE public.*;");
  return home.try_rgsci("ADD EXTRACT ext, TRANLOG, BEGIN NOW");
}

TEST(MainJob, SurvivesKillsOfBothDaemonsAndCrashesOfBothServers) {
  Cluster sources;
  Cluster targets;
  const Database source = sources.create();
  const Database target = targets.create();
  for (const Database& database : {source, target}) run_well({database.pgbench({"-i", "-q"})});
  const TestHome home;
  home.add_extract(source, "BR BRINTERVAL 1S");
  home.add_replicat(target.conninfo());
  std::map<std::string, std::optional<Process>> daemons;
  for (const char* group : {"ext", "rep"}) daemons[group].emplace(home.daemon(group));
  std::optional<Process> load;
  std::mt19937 dice{1};
  for (int fault = 1; fault <= 36; ++fault) {
    if (!load || !load->is_running()) load.emplace(Launch{source.pgbench({"-n", "-c", "3", "-R", "600", "-T", "600"})});
    std::this_thread::sleep_for(std::chrono::milliseconds{20 + dice() % 300});
    if (fault % 6 == 0) {
      (fault % 12 == 0 ? sources : targets).restart();
    } else {
      const std::string group = dice() % 2 == 0 ? "ext" : "rep";
      const Outcome killed = daemons[group]->end(SIGKILL);
      ASSERT_EQ(killed.status, 128 + SIGKILL) << killed.err;
      daemons[group].emplace(home.daemon(group));
    }
    ASSERT_EQ(target.sql(
                  "SELECT sum(bbalance) = (SELECT coalesce(sum(delta), 0) FROM pgbench_history) FROM pgbench_branches"),
              "t");
  }
  load.reset();
  wait_for("the target to catch up", [&] { return source.contents() == target.contents(); });
  EXPECT_NE(target.sql("SELECT count(*) FROM pgbench_history"), "0");
  for (auto& [group, daemon] : daemons) EXPECT_EQ(daemon->end(SIGTERM).status, 0);
}

TEST(MainJob, AnIdleReplicatRedoesWhatACrashOfTheTargetLost) {
  Cluster targets{{{"wal_writer_delay", "10s"}}};
  const Pair pair;
  const Database target = targets.create(kLedger);
  pair.home.replicat_parameters(target.conninfo());
  const Process extract{pair.home.daemon("ext")};
  const Process replicat{pair.home.daemon("rep")};
  pair.source.sql(ledger_rows(1, 3));
  wait_for("the rows", [&] { return target.sql("SELECT count(*) FROM ledger") == "3"; });
  targets.restart();
  wait_for("the rows again", [&] { return target.sql("SELECT count(*) FROM ledger") == "3"; });
}

TEST(MainJob, WhatACrashOfTheSourceCutOffNeverArrives) {
  Cluster sources;
  const Pair pair{"", sources};
  postgres::Connection doomed = pair.source.connect();
  pair.open_transaction(doomed, ledger_rows(1, 100));
  pair.source.sql("BEGIN; " + ledger_rows(200, 200) + "PREPARE TRANSACTION 'kept'");
  pair.catch_up();
  sources.restart();
  pair.source.sql("COMMIT PREPARED 'kept'");
  EXPECT_THAT(pair.home.once("ext"), HasSubstr("dropped 1 open transaction"));
  pair.home.once("rep");
  EXPECT_EQ(pair.target.sql("SELECT id FROM ledger"), "200");
}

TEST(MainJob, AddExtractWaitsForOlderTransactionsAndCapturesLaterOnesWhole) {
  const Database source = Cluster::shared_source().create(kLedger);
  const TestHome home;
  home.extract_parameters(source);
  postgres::Connection older = source.connect();
  postgres::Connection later = source.connect();
  older.execute("BEGIN; " + ledger_rows(1, 1));
  Process adding{{{Path{PROGRAM_DIR} / "rgsci", "--home", home.path(), "-c", "ADD EXTRACT ext, TRANLOG, BEGIN NOW",
                   "-c", "ADD EXTTRAIL ./dirdat/aa, EXTRACT ext"}}};
  wait_for("the wait", [&] { return has(read_file(home / "ggserr.log"), "waiting for the transactions"); });
  later.execute("BEGIN; SAVEPOINT s; " + ledger_rows(2, 2));
  older.execute("COMMIT");
  ASSERT_EQ(adding.wait().status, 0);
  later.execute(ledger_rows(3, 3) + "COMMIT");
  home.once("ext");
  EXPECT_THAT(home.trail(),
              AllOf(testing::Not(HasSubstr(R"("id":"1")")), HasSubstr(R"("id":"2")"), HasSubstr(R"("id":"3")")));
}

TEST(MainJob, AddExtractSaysHowToMendTheServer) {
  Cluster cluster{{{"wal_level", "replica"}, {"full_page_writes", "off"}, {"wal_keep_size", "0"}}};
  const Database source = cluster.create("CREATE TABLE heap (id int); CREATE ROLE plain LOGIN");
  const TestHome home;
  const Outcome refused = try_to_add(home, source.conninfo("plain"));
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, AllOf(HasSubstr("SET wal_level = logical"), HasSubstr("SET full_page_writes = on"),
                                 HasSubstr("GRANT pg_read_all_settings TO plain")));

  cluster.configure({{"wal_level", "logical"}, {"full_page_writes", "on"}});
  cluster.restart(SIGINT);
  source.sql("GRANT pg_read_all_settings TO plain; CHECKPOINT");
  const Outcome added = try_to_add(home, source.conninfo("plain"));
  EXPECT_EQ(added.status, 0) << added.err;
  EXPECT_THAT(added.out, AllOf(testing::Not(HasSubstr("public.heap")), HasSubstr("SET wal_keep_size")));
}

TEST(MainJob, DamagedWalIsAnAbendUntilItIsMended) {
  Cluster sources;
  const Pair pair{"", sources};
  pair.source.sql("SELECT pg_switch_wal(); " + ledger_rows(1, 100));
  const Path segment = sources.wal_folder() / sources.current_segment();
  pair.source.sql("SELECT pg_switch_wal()");
  flip_bit(segment, 5000);
  EXPECT_THAT(pair.home.abend_of("ext"), AllOf(HasSubstr(segment.filename()), HasSubstr("damaged")));
  flip_bit(segment, 5000);
  pair.catch_up();
  EXPECT_TRUE(pair.is_equal());
}

TEST(MainJob, AnotherClusterIsRefused) {
  const Pair pair;
  pair.source.sql(ledger_rows(1, 3));
  pair.home.extract_parameters(pair.target);
  EXPECT_THAT(pair.home.abend_of("ext"), HasSubstr("another cluster"));
  pair.home.extract_parameters(pair.source);
  pair.catch_up();
  EXPECT_TRUE(pair.is_equal());
}

TEST(MainJob, DamagedCheckpointsAndTrailsAreNamed) {
  const Pair pair;
  pair.source.sql(ledger_rows(1, 300));
  pair.home.once("ext");
  for (const auto& [group, file] :
       {std::pair{"ext", "dirchk/ext.cpe"}, {"rep", "dirchk/rep.cpr"}, {"rep", "dirdat/aa000000000"}}) {
    const std::uint64_t middle = std::filesystem::file_size(pair.home / file) / 2;
    flip_bit(pair.home / file, middle);
    EXPECT_THAT(pair.home.abend_of(group), HasSubstr(file));
    flip_bit(pair.home / file, middle);
  }
  pair.catch_up();
  EXPECT_TRUE(pair.is_equal());
}

TEST(MainJob, AMissingTargetTableOrColumnIsNamed) {
  const Pair pair;
  pair.source.sql("CREATE TABLE late (id int PRIMARY KEY, v text); INSERT INTO late VALUES (1, 'a')");
  pair.home.once("ext");
  EXPECT_THAT(pair.home.abend_of("rep"), HasSubstr("public.late"));
  pair.target.sql("CREATE TABLE late (id int PRIMARY KEY)");
  EXPECT_THAT(pair.home.abend_of("rep"), HasSubstr(R"(ALTER TABLE "public"."late" ADD "v" text)"));
  pair.target.sql("ALTER TABLE late ADD v text");
  pair.home.once("rep");
  EXPECT_TRUE(pair.is_equal());
}

TEST(MainJob, AMistakenNameShowsAtTheStart) {
  const Pair pair;
  pair.home.extract_parameters(pair.source, "", "TABLE public.legder;");
  EXPECT_THAT(pair.home.abend_of("ext"),
              AllOf(has_message(Code::kParameter, "public.legder"), HasSubstr("ext.prm:5:1:")));
  pair.home.replicat_parameters(pair.target.conninfo(), "", "MAP public.ledger, TARGET public.legder;");
  EXPECT_THAT(pair.home.abend_of("rep"),
              AllOf(has_message(Code::kParameter, "public.legder"), HasSubstr("rep.prm:4:1:")));
}

TEST(MainJob, AMissingColumnShowsBeforeTheFirstRecord) {
  const Pair pair;
  pair.target.sql("ALTER TABLE ledger DROP note");
  EXPECT_THAT(pair.home.once("rep"),
              AllOf(HasSubstr("WARNING"), has_message(Code::kTargetColumnMissing, "column note")));
  pair.home.replicat_parameters(pair.target.conninfo(), "", "MAP public.ledger, TARGET public.ledger;");
  EXPECT_THAT(pair.home.abend_of("rep"), has_message(Code::kParameter, "column note"));
  pair.source.sql("ALTER TABLE ledger DROP note");
  pair.catch_up();
}

TEST(MainJob, ATargetThatLostItsCheckpointIsNotAppliedToAgain) {
  const Pair pair;
  pair.source.sql(ledger_rows(1, 3));
  pair.catch_up();
  pair.target.sql("DELETE FROM redogate.checkpoint");
  EXPECT_THAT(pair.home.abend_of("rep"), HasSubstr("no checkpoint row"));
}

TEST(MainJob, TablesThatReferToEachOtherAreTruncatedTogether) {
  const Pair pair{"", Cluster::shared_source(), kLedger + "CREATE TABLE line (id int PRIMARY KEY REFERENCES ledger)"};
  pair.source.sql(ledger_rows(1, 3) + "INSERT INTO line VALUES (1); TRUNCATE ledger CASCADE;" + ledger_rows(3, 4));
  pair.catch_up();
  EXPECT_EQ(pair.target.contents(), pair.source.contents());
}

const std::string kPartitioned =
    kLedger +
    "CREATE TABLE p (id int PRIMARY KEY REFERENCES ledger) PARTITION BY LIST (id);"
    "CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1); CREATE TABLE p2 PARTITION OF p DEFAULT";

TEST(MainJob, PartitionsAreTruncatedWithTheTableThatTheyReferTo) {
  const Pair pair{"", Cluster::shared_source(), kPartitioned};
  pair.source.sql(ledger_rows(1, 3) + "INSERT INTO p VALUES (1), (2); TRUNCATE ledger CASCADE;" + ledger_rows(3, 4));
  pair.catch_up();
  EXPECT_EQ(pair.target.contents(), pair.source.contents());
}

TEST(MainJob, ATruncateNeverRemovesTheRowsOfAnotherSource) {
  for (const std::string map : {"MAP public.p, TARGET public.p;", "MAP public.p?, TARGET public.p;"}) {
    const Pair pair{"", Cluster::shared_source(), kPartitioned};
    pair.home.replicat_parameters(pair.target.conninfo(), "", map);
    pair.source.sql(ledger_rows(1, 3) + "INSERT INTO p VALUES (1), (3); TRUNCATE p; INSERT INTO p VALUES (1), (2)");
    pair.source.sql("TRUNCATE p1");
    pair.home.once("ext");
    EXPECT_THAT(pair.home.abend_of("rep"), has_message(Code::kSharedTable, "public.p"));
    EXPECT_EQ(pair.target.sql("SELECT id FROM p ORDER BY id"), "1 2");
  }
}

TEST(MainJob, ATableThatLeavesOrEntersCaptureIsWarnedOf) {
  const Pair pair;
  for (const auto& [statement, warning] :
       {std::pair{"ALTER TABLE ledger SET UNLOGGED", "public.ledger became unlogged, and is no longer captured"},
        {"ALTER TABLE ledger SET LOGGED", "1 truncates"},
        {"ALTER SCHEMA public RENAME TO away", "was renamed to away.ledger, and is no longer captured"}}) {
    pair.source.sql(statement);
    EXPECT_THAT(pair.home.once("ext"), HasSubstr(warning));
  }
}

TEST(MainJob, ASourceOfAnotherKindIsRefusedAtItsLine) {
  const Pair pair;
  for (const std::string database : {"sqlite:x", "kafka:broker:9092", "oracle://db/app"}) {
    write_file(pair.home / "dirprm/ext.prm",
               "EXTRACT ext\nSOURCEDB \"" + database + "\"\nEXTTRAIL ./dirdat/aa\nTABLE public.*;\n");
    EXPECT_THAT(pair.home.abend_of("ext"), has_message(Code::kParameter, "ext.prm:2:"));
    EXPECT_THAT(pair.home.try_rgsci("CHECKPARAMS ext").err, has_message(Code::kParameter, "ext.prm:2:"));
  }
}

}  // namespace
}  // namespace redogate::test
