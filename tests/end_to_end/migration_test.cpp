#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/schema_text.h"
#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string kShop = R"(
    CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN cents AS bigint CHECK (VALUE >= 0);
    CREATE TABLE account (id serial PRIMARY KEY, name text UNIQUE DEFAULT gen_random_uuid(), mood mood[], at inet, total cents NOT NULL DEFAULT 0,
                          twice bigint GENERATED ALWAYS AS (total * 2) STORED);
    CREATE TABLE entry (id bigint GENERATED ALWAYS AS IDENTITY, account int REFERENCES account, PRIMARY KEY (account, id)) PARTITION BY HASH (account);
    CREATE TABLE entry0 PARTITION OF entry FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE entry1 PARTITION OF entry FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    CREATE INDEX ON entry (id); CREATE TABLE trace (account int); ALTER TABLE trace REPLICA IDENTITY FULL;
    INSERT INTO account (mood, at) SELECT '{sad,NULL}', '10.0.0.1' FROM generate_series(1, 2000);)";

struct Migration {
  explicit Migration(const std::string& target_database = "") {
    source.cluster->admin().sql("CHECKPOINT");
    home.add_extract(source, "DDL");
    home.add_replicat(target_database.empty() ? target.conninfo() : target_database);
  }
  Launch load() const {
    return {source.pgbench({"-n", "-c", "2", "-R", "400", "-T", "100", "-f", "-"}),
            {},
            "\\set id random(1, 50)\nBEGIN;\nUPDATE account SET total = total + 1 WHERE id = :id;\n"
            "INSERT INTO entry (account) VALUES (:id);\nINSERT INTO trace VALUES (:id);\nCOMMIT;"};
  }
  void end(Process& load) const {
    load.end(SIGKILL);
    wait_for("the load to end", [&] {
      return source.sql(
                 "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = "
                 "'pgbench'") == "0";
    });
    home.rgsci("START ER *\nWAIT " + kPair + ", TIMEOUT 60 SECONDS");
  }
  void wait_for_more_rows() const {
    const int goal = std::stoi(source.sql("SELECT count(*) FROM trace")) + 100;
    wait_for("rows", [&] { return std::stoi(source.sql("SELECT count(*) FROM trace")) > goal; });
  }
  Launch rgsci(const std::string& command) const {
    return {{PROGRAM_DIR "/rgsci", "-c", command}, {{"REDOGATE_HOME", home.path()}}};
  }

  Database source = Cluster::shared_source().create(kShop);
  Database target = Cluster::shared_target().create();
  TestHome home;
};

TEST(Migrations, AnEmptyTargetIsFilledUnderLoadAndVerifiedWithNoFalseAlarm) {
  const Migration pair;
  Process load{pair.load()};
  pair.source.sql(
      "ALTER TYPE mood ADD VALUE 'calm'; CREATE TABLE gone (id int); INSERT INTO gone VALUES (1); ALTER TABLE account "
      "ADD note text");
  pair.source.sql("DROP TABLE gone");
  pair.wait_for_more_rows();
  pair.home.rgsci("INSTANTIATE " + kPair);
  pair.wait_for_more_rows();
  EXPECT_THAT(pair.home.try_rgsci("VERIFY " + kPair).err, HasSubstr("REPLICAT REP is not running"));
  pair.home.rgsci("START ER *");
  for (int round = 0; round < 5; ++round)
    EXPECT_THAT(pair.home.rgsci("VERIFY " + kPair + ", REPAIR"), Not(HasSubstr("repaired")));
  pair.end(load);
  EXPECT_EQ(pair.target.contents(), pair.source.contents());
  EXPECT_EQ(schema_and_rows(pair.target), schema_and_rows(pair.source));
  EXPECT_EQ(pair.target.sql("INSERT INTO account DEFAULT VALUES RETURNING id > 2000"), "t");
}

TEST(Migrations, AStatementRunsInItsPhaseWhateverItsConstantsSay) {
  const Migration pair;
  pair.source.sql(R"(
      CREATE DOMAIN word AS text CHECK (VALUE <> ' REPLICA IDENTITY USING INDEX ');
      CREATE TYPE clause AS ENUM (' FOREIGN KEY (');
      CREATE DOMAIN small AS int;
      CREATE TABLE odd (id int NOT NULL, w word, c clause, s small);
      INSERT INTO odd VALUES (-1, 'a', ' FOREIGN KEY (', 99);
      ALTER DOMAIN small ADD CHECK (VALUE < 10) NOT VALID; ALTER TABLE odd ADD CHECK (id > 0) NOT VALID;
      CREATE UNIQUE INDEX odd_id ON odd (id); ALTER TABLE odd REPLICA IDENTITY USING INDEX odd_id)");
  pair.home.rgsci("INSTANTIATE " + kPair);
  EXPECT_EQ(schema_and_rows(pair.target), schema_and_rows(pair.source));
}

TEST(Migrations, AKilledLoadResumesWithTheUnfinishedTables) {
  const Migration pair;
  pair.target.sql("CREATE TABLE trace (account int)");
  pair.source.sql("INSERT INTO trace VALUES (0)");
  pair.target.sql("ALTER TABLE trace ADD CONSTRAINT slow CHECK (pg_advisory_xact_lock_shared(1)::text = '')");
  postgres::Connection holder = pair.target.connect();
  holder.execute("SELECT pg_advisory_lock(1)");
  Process load{pair.load()};
  Process first{pair.rgsci("INSTANTIATE " + kPair)};
  wait_for("the other tables", [&] {
    return pair.target.sql("SELECT to_regclass('redogate.checkpoint_loads') IS NULL") == "f" &&
           pair.target.sql(
               "SELECT count(*) FROM redogate.checkpoint_loads WHERE name LIKE 'table%' AND value LIKE '1 1%'") == "4";
  });
  first.end(SIGKILL);
  holder.execute("SELECT pg_advisory_unlock(1)");
  pair.wait_for_more_rows();
  EXPECT_THAT(pair.home.rgsci("INSTANTIATE " + kPair), HasSubstr("Resumed, and copied 1 table(s)"));
  pair.end(load);
  EXPECT_EQ(pair.target.contents(), pair.source.contents());
  EXPECT_EQ(pair.target.sql("SELECT count(*) FROM pg_constraint WHERE contype = 'f' AND conrelid = 'entry'::regclass"),
            "1");
}

TEST(Migrations, OneTableIsReloadedWhileTheOthersFlow) {
  const Migration pair;
  pair.home.rgsci("INSTANTIATE " + kPair + "\nSTART ER *");
  Process load{pair.load()};
  pair.wait_for_more_rows();
  EXPECT_THAT(pair.home.try_rgsci("INSTANTIATE " + kPair).err, HasSubstr("is running"));
  EXPECT_THAT(pair.home.try_rgsci("INSTANTIATE " + kPair + ", TABLE public.account").err, HasSubstr("has rows"));
  pair.target.sql(
      "DELETE FROM trace; ALTER TABLE trace ADD CHECK (account <> 0 OR pg_advisory_xact_lock_shared(1)::text = '')");
  postgres::Connection holder = pair.target.connect();
  pair.source.sql("INSERT INTO trace VALUES (0)");
  wait_for("that row", [&] { return pair.target.sql("SELECT count(*) FROM trace WHERE account = 0") == "1"; });
  holder.execute("SELECT pg_advisory_lock(1)");
  Process reload{pair.rgsci("INSTANTIATE " + kPair + ", TABLE public.trace, REPLACE")};
  wait_for("the copy", [&] {
    return pair.target.sql("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted AND objid = 1") ==
           "1";
  });
  const int entries = std::stoi(pair.target.sql("SELECT count(*) FROM entry"));
  wait_for("the others to flow",
           [&] { return std::stoi(pair.target.sql("SELECT count(*) FROM entry")) > entries + 100; });
  holder.execute("SELECT pg_advisory_unlock(1)");
  EXPECT_EQ(reload.wait().status, 0);
  pair.end(load);
  EXPECT_EQ(pair.target.contents(), pair.source.contents());
}

TEST(Migrations, VerifyShipsOnlyWhatDiffersAndRepairMendsThat) {
  const Migration pair;
  pair.source.sql("INSERT INTO trace SELECT i % 2 FROM generate_series(1, 6) i");
  pair.home.rgsci("INSTANTIATE " + kPair);
  EXPECT_THAT(pair.home.try_rgsci("VERIFY " + kPair + ", TABLE public.account", {"--json"}).out,
              HasSubstr(R"("rows":2000,"shipped":0)"));
  pair.target.sql(
      "UPDATE account SET name = 'a,\"b', at = NULL WHERE id = 7; DELETE FROM account WHERE id = 8; INSERT INTO "
      "account (id) VALUES (9999);"
      "INSERT INTO trace VALUES (1), (1)");
  const Outcome found = pair.home.try_rgsci("VERIFY " + kPair);
  EXPECT_NE(found.status, 0);
  EXPECT_THAT(found.out, AllOf(HasSubstr("public.account: 3 of 2000 row(s) differ"),
                               HasSubstr(R"((id = 7) is different: name is "a,""b", not)"),
                               HasSubstr("at is NULL, not 10.0.0.1"), HasSubstr("(id = 8) is missing"),
                               HasSubstr("(id = 9999) is extra"), HasSubstr("(account = 1) is extra: 2 times")));
  pair.home.rgsci("VERIFY " + kPair + ", REPAIR");
  EXPECT_EQ(pair.target.contents(), pair.source.contents());
}

TEST(Migrations, SqliteIsLoadedVerifiedAndRepaired) {
  const Migration pair{"sqlite:replica.db"};
  const auto sqlite = [&](const std::string& sql) {
    return run_well({{"sqlite3", "-cmd", ".timeout 9000", pair.home / "replica.db", sql}});
  };
  Process load{pair.load()};
  pair.wait_for_more_rows();
  pair.home.rgsci("INSTANTIATE " + kPair + "\nSTART ER *");
  sqlite("UPDATE account SET at = 'x' WHERE id = 77; DELETE FROM account WHERE id = 78");
  EXPECT_THAT(pair.home.rgsci("VERIFY " + kPair + ", REPAIR"),
              AllOf(HasSubstr("at is 'x', not '10.0.0.1'"), HasSubstr("(id = 78) is missing")));
  pair.end(load);
  EXPECT_THAT(pair.home.rgsci("VERIFY " + kPair), Not(HasSubstr("not judged")));
  EXPECT_EQ(sqlite("SELECT count(*), sum(total) FROM account"),
            pair.source.sql("SELECT count(*), sum(total) FROM account") + '\n');
}

TEST(Migrations, ALoadGoesThroughTheRulesAndCreatesTheMappedShape) {
  const Migration pair;
  pair.home.replicat_parameters(
      pair.target.conninfo(), "",
      "MAP public.account, TARGET mart.few, WHERE (id < 3), COLMAP (code = id, label = @STRCAT ('no. ', id));"
      "MAP public.entry, TARGET mart.entries;");
  pair.source.sql("INSERT INTO entry (account) SELECT generate_series(1, 9)");
  pair.home.rgsci("INSTANTIATE " + kPair + "\nVERIFY " + kPair);
  EXPECT_EQ(pair.target.sql("TABLE mart.few ORDER BY 1"), "1|no. 1 2|no. 2");
  EXPECT_EQ(pair.target.sql("SELECT count(*) FROM mart.entries"), "9");
}

TEST(Migrations, GoldenGatesFormOfLoadIsExactToo) {
  const Pair pair{"", Cluster::shared_source(), kLedger + "CREATE TABLE emptied (id int PRIMARY KEY)"};
  pair.source.sql(ledger_rows(1, 3) + "INSERT INTO emptied VALUES (1)");
  pair.source.sql("TRUNCATE emptied");
  postgres::Connection open = pair.source.connect();
  open.execute("BEGIN;" + ledger_rows(4, 4));
  write_file(
      pair.home / "dirprm/eload.prm",
      fmt::format("SOURCEISTABLE\nSOURCEDB \"{}\"\nEXTFILE ./dirdat/first\nTABLE public.*;", pair.source.conninfo()));
  write_file(
      pair.home / "dirprm/repload.prm",
      fmt::format("SPECIALRUN\nEND RUNTIME\nTARGETDB \"{}\"\nEXTFILE ./dirdat/first\nMAP public.*, TARGET public.*;",
                  pair.target.conninfo()));
  run_well({{PROGRAM_DIR "/redogate-extract", "eload", "--home", pair.home.path()}});
  open.execute("COMMIT");
  pair.home.once("repload");
  EXPECT_THAT(pair.home.once("repload"), HasSubstr("already has"));
  pair.catch_up();
  EXPECT_TRUE(pair.is_equal());
  EXPECT_THAT(pair.home.try_rgsci("ADD EXTRACT eload, SOURCEISTABLE\nSTART eload").err, HasSubstr("Add PURGE"));
}

TEST(Migrations, ALoadAppendsFurtherTablesWithASnapshotOfTheirOwn) {
  const Pair pair{"", Cluster::shared_source(), kLedger + "CREATE TABLE events (n int); CREATE TABLE idle (n int)"};
  const auto load = [&](const std::string& file, const std::string& table) {
    write_file(pair.home / "dirprm/eload.prm",
               fmt::format("SOURCEISTABLE\nSOURCEDB \"{}\"\nEXTFILE {}\nTABLE public.{};", pair.source.conninfo(), file,
                           table));
    return run({{PROGRAM_DIR "/redogate-extract", "eload", "--home", pair.home.path()}});
  };
  write_file(
      pair.home / "dirprm/repload.prm",
      fmt::format("SPECIALRUN\nEND RUNTIME\nTARGETDB \"{}\"\nEXTFILE ./dirdat/first\nMAP public.*, TARGET public.*;",
                  pair.target.conninfo()));
  pair.source.sql(ledger_rows(1, 3) +
                  "INSERT INTO events SELECT generate_series(1, 50000); INSERT INTO idle VALUES (1)");
  EXPECT_THAT(load("./dirdat/aa, PURGE", "ledger").err, HasSubstr("another group's"));
  EXPECT_THAT(load("./dirdat/aa, APPEND", "ledger").err, HasSubstr("another group's"));
  EXPECT_THAT(load("./dirdat/first, APPEND, PURGE", "ledger").err, HasSubstr("exclude each other"));
  EXPECT_EQ(load("./dirdat/first, APPEND", "ledger").status, 0);
  pair.source.sql(ledger_rows(4, 4) + "INSERT INTO events VALUES (0)");

  EXPECT_EQ(load("./dirdat/first, APPEND", "events").status, 0);
  const Path file = pair.home / "dirdat/first000000000";
  std::filesystem::resize_file(file, std::filesystem::file_size(file) - 1);
  pair.home.once("repload");
  EXPECT_EQ(pair.target.sql("SELECT count(*) FROM events"), "0");
  EXPECT_THAT(load("./dirdat/first, APPEND", "events").err, HasSubstr("unfinished"));
  EXPECT_EQ(load("./dirdat/first, APPEND", "idle").status, 0);
  pair.source.sql("INSERT INTO events VALUES (-1)");
  pair.home.once("repload");
  pair.catch_up();
  EXPECT_TRUE(pair.is_equal());

  EXPECT_EQ(load("./dirdat/first, APPEND", "events").status, 0);
  EXPECT_THAT(pair.home.abend_of("repload"), HasSubstr("public.events, which would then arrive twice"));
  EXPECT_TRUE(pair.is_equal());
}

TEST(Migrations, TablesThatShareATargetAreEachJudgedByTheirOwnColumns) {
  const Pair pair{"", Cluster::shared_source(), R"(
      CREATE TABLE s1 (id int PRIMARY KEY, a text); CREATE TABLE s2 (id int PRIMARY KEY, b text);
      CREATE TABLE merged (id int PRIMARY KEY, a text DEFAULT 'none', b text, c text NOT NULL DEFAULT 'none'))"};
  pair.source.sql("INSERT INTO s1 VALUES (1, 'a'); INSERT INTO s2 VALUES (2, 'b')");
  pair.home.replicat_parameters(pair.target.conninfo(), "",
                                "MAP public.s?, TARGET public.merged, COLMAP (USEDEFAULTS, c = @CASE (id, 1, 'one'));");
  pair.home.rgsci("INSTANTIATE " + kPair + "\nVERIFY " + kPair);
  pair.target.sql("UPDATE merged SET b = 'bad' WHERE id = 2");
  EXPECT_THAT(pair.home.try_rgsci("VERIFY " + kPair).out, HasSubstr("b is bad, not b"));
  pair.target.sql("DELETE FROM merged");
  pair.home.rgsci("VERIFY " + kPair + ", REPAIR");
  EXPECT_EQ(pair.target.sql("TABLE merged ORDER BY id"), "1|a|NULL|one 2|none|b|none");
  EXPECT_THAT(pair.home.try_rgsci("VERIFY " + kPair + ", TABLE public.s1, TABLE public.typo").err,
              HasSubstr("public.typo"));
  pair.source.sql("TRUNCATE s1");
  pair.home.once("ext");
  EXPECT_THAT(pair.home.abend_of("rep"), HasSubstr("came from public.s2"));
}

TEST(Migrations, RepairTakesSwappedValuesAndLeavesAnotherReplicatsRows) {
  const Pair pair{"", Cluster::shared_source(),
                  "CREATE TABLE t (id int PRIMARY KEY, u int UNIQUE, n int GENERATED ALWAYS AS IDENTITY);"
                  "INSERT INTO t VALUES (1, 1), (2, 2), (9, 9); CREATE TABLE bare (); INSERT INTO bare DEFAULT VALUES"};
  pair.home.replicat_parameters(pair.target.conninfo(), "",
                                "MAP public.t, TARGET public.t, WHERE (id < 5); MAP public.bare, TARGET public.bare;");
  pair.target.sql("UPDATE t SET u = u + 10 WHERE id < 5; UPDATE t SET u = 13 - u WHERE id < 5; DELETE FROM bare");
  EXPECT_THAT(pair.home.rgsci("VERIFY " + kPair + ", REPAIR"), HasSubstr("1 there in spite of a filter"));
  EXPECT_TRUE(pair.is_equal());
}

TEST(Migrations, ARetryLeavesOutWhatALaterLoadHolds) {
  const Pair pair{"", Cluster::shared_source(), kLedger + "CREATE TABLE log (n int)"};
  pair.home.replicat_parameters(pair.target.conninfo(), "REPERROR (DEFAULT, TRANSDISCARD)");
  pair.target.sql(ledger_rows(1, 1));
  pair.source.sql("INSERT INTO log VALUES (1);" + ledger_rows(1, 1));
  pair.catch_up();
  EXPECT_THAT(pair.home.try_rgsci("VERIFY " + kPair + ", REPAIR").err, HasSubstr("error queue"));
  pair.target.sql("DELETE FROM ledger");
  pair.home.rgsci("INSTANTIATE " + kPair + ", TABLE public.log\nRETRY ERROR rep, ALL");
  EXPECT_TRUE(pair.is_equal());
}

TEST(Migrations, ATwoWayTableIsCreatedAndItsRepairIsAskedAbout) {
  const Migration pair;
  pair.home.replicat_parameters(
      pair.target.conninfo(), "",
      "MAP public.account, TARGET public.account, RESOLVECONFLICT (INSERTROWEXISTS, (DEFAULT, OVERWRITE));");
  pair.home.rgsci("INSTANTIATE " + kPair);
  EXPECT_THAT(pair.home.try_rgsci("VERIFY " + kPair + ", REPAIR").err, HasSubstr("two-way"));
  EXPECT_THAT(pair.home.rgsci("VERIFY " + kPair + ", REPAIR !"), HasSubstr("2000 row(s), equal"));
}

TEST(Migrations, WaitEndsAtItsTimeout) {
  const Pair pair;
  EXPECT_THAT(pair.home.try_rgsci("WAIT " + kPair).err, HasSubstr("EXTRACT EXT is not running"));
  pair.home.replicat_parameters(pair.target.conninfo(), "DEFERAPPLYINTERVAL 1 HOUR");
  pair.source.sql(ledger_rows(1, 1));
  const Outcome outcome = pair.home.try_rgsci("START ER *\nWAIT " + kPair + ", TIMEOUT 1 SECOND");
  EXPECT_NE(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("REPLICAT REP did not get there"));
}

}  // namespace
}  // namespace redogate::test
