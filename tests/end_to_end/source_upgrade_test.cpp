// ALTER EXTRACT with UPGRADE, after a real pg_upgrade. PG_UPGRADE_BIN names another version to upgrade to.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/kafka_rig.h"
#include "tests/support/messages.h"
#include "tests/support/standbys.h"
#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string kMoveExtract = "ALTER EXTRACT ext, UPGRADE";

// The new cluster, running.
std::unique_ptr<Cluster> run_pg_upgrade(Cluster& old, const Variables& settings = {}) {
  const char* const other = std::getenv("PG_UPGRADE_BIN");
  auto fresh = std::make_unique<Cluster>(settings, nullptr, other != nullptr ? Path{other} : source_programs());
  fresh->stop(SIGINT);
  old.stop(SIGINT);
  run_well(
      {.words = {"env", "-C", fresh->data_folder().parent_path(), fresh->program("pg_upgrade"), "-U", "postgres", "-b",
                 Path{old.program("postgres")}.parent_path(), "-B", Path{fresh->program("postgres")}.parent_path(),
                 "-d", old.data_folder(), "-D", fresh->data_folder(), "--link"},
       .as_server_user = true});
  fresh->start();
  return fresh;
}

void point_at(Pair& pair, Cluster& cluster, const std::string& options = "") {
  pair.source.cluster = &cluster;
  pair.home.extract_parameters(pair.source, options);
}

void load_through_files(const Pair& pair, const std::string& table, const TestHome& home) {
  write_file(home / "dirprm/eload.prm",
             fmt::format("SOURCEISTABLE\nSOURCEDB \"{}\"\nEXTFILE ./dirdat/first\nTABLE public.{};",
                         pair.source.conninfo(), table));
  write_file(home / "dirprm/repload.prm",
             fmt::format("SPECIALRUN\nTARGETDB \"{}\"\nEXTFILE ./dirdat/first\nMAP public.*, TARGET public.*;",
                         pair.target.conninfo()));
  run_well({{PROGRAM_DIR "/redogate-extract", "eload", "--home", home.path()}});
  home.once("repload");
}

const Variables kNoAutovacuum{{"autovacuum", "off"}};

TEST(SourceUpgrades, ACaughtUpExtractGoesOnWithWhatWasWrittenSinceAndThroughASecondUpgrade) {
  const std::string options = "TRANLOGOPTIONS STREAM, LOGRETENTION ENABLED\nDDL INCLUDE MAPPED";
  Cluster first{kNoAutovacuum};
  Pair pair{
      options, first,
      kLedger + "CREATE TABLE narrow (id serial PRIMARY KEY, gone text, kept text); CREATE TABLE keyless (n int);"};
  pair.home.replicat_parameters(
      pair.target.conninfo(), "DDL INCLUDE MAPPED",
      "MAP public.*, TARGET public.*; MAP public.keyless, TARGET ct.keyless, CHANGETABLE (NEW);");
  pair.target.sql("CREATE SCHEMA ct");
  pair.source.sql(ledger_rows(1, 10) + "INSERT INTO keyless VALUES (1); SELECT lo_from_bytea(77, 'old')");
  Cluster promoted{kNoAutovacuum, &first};
  pair.catch_up();
  first.stop(SIGINT);
  promoted.admin().sql("SELECT pg_promote()");
  point_at(pair, promoted, options);
  pair.home.rgsci("REGISTER EXTRACT ext LOGRETENTION");
  pair.source.sql("INSERT INTO keyless VALUES (2); INSERT INTO narrow (gone) VALUES ('a')");
  pair.catch_up();

  const auto second = run_pg_upgrade(promoted, kNoAutovacuum);
  point_at(pair, *second, options);
  EXPECT_THAT(pair.home.abend_of("ext"), has_message(Code::kOtherCluster, "UPGRADE"));
  for (const char* statements :
       {"ANALYZE", "INSERT INTO narrow (gone, kept) VALUES ('b', 'c'); INSERT INTO keyless VALUES (3)",
        "ALTER TABLE narrow DROP gone; ALTER TABLE narrow RENAME kept TO renamed", "BEGIN; DROP TABLE ledger; ROLLBACK",
        "UPDATE ledger SET note = 'new' WHERE id < 5", "VACUUM FULL ledger", "CREATE TEMP TABLE mine AS SELECT 1",
        "CREATE TABLE born (id int PRIMARY KEY); INSERT INTO born VALUES (1); SELECT lo_put(77, 0, 'new')"})
    pair.source.sql(statements);
  EXPECT_THAT(pair.home.rgsci(kMoveExtract), HasSubstr("nothing missed"));
  EXPECT_THAT(pair.home.try_rgsci(kMoveExtract).err, has_message(Code::kUpgrade, "already"));
  EXPECT_EQ(pair.source.sql("SELECT count(*) FROM pg_replication_slots"), "1");
  pair.home.rgsci("START ER *");
  pair.source.sql("TRUNCATE ledger;" + ledger_rows(20, 30));
  pair.home.rgsci(kWait + "\nKILL ext\nSTART ext");
  pair.source.sql("INSERT INTO narrow (renamed) VALUES ('d')");
  pair.home.rgsci(kWait + "\nVERIFY " + kPair + ", NOPRIVILEGES\nSTOP ER *");
  EXPECT_TRUE(pair.is_equal());

  const auto third = run_pg_upgrade(*second, kNoAutovacuum);
  point_at(pair, *third, options);
  pair.home.rgsci(kMoveExtract);
  pair.source.sql("INSERT INTO keyless VALUES (4)");
  pair.catch_up();
  pair.home.rgsci("INSTANTIATE " + kPair + ", TABLE public.ledger, REPLACE");
  pair.source.sql("TRUNCATE ledger");
  pair.catch_up();
  EXPECT_TRUE(pair.is_equal());
  EXPECT_EQ(pair.target.sql("SELECT n, timeline$ FROM ct.keyless ORDER BY timeline$, cscn$"), "1|1 2|2 3|2 4|2");
  EXPECT_EQ(pair.target.sql("SELECT convert_from(lo_get(77), 'UTF8')"), "new");

  // The trail goes on counting at a failover too.
  Cluster standby{kNoAutovacuum, third.get(), Path{third->program("postgres")}.parent_path()};
  pair.catch_up();
  third->stop(SIGINT);
  standby.admin().sql("SELECT pg_promote()");
  point_at(pair, standby, options);
  pair.home.rgsci("REGISTER EXTRACT ext LOGRETENTION");
  pair.source.sql("INSERT INTO keyless VALUES (5)");
  pair.catch_up();
  EXPECT_EQ(pair.target.sql("SELECT timeline$ FROM ct.keyless WHERE n = 5"), "3");
}

TEST(SourceUpgrades, WhatTheExtractHasNotSeenIsTakenFromTheOldClustersOwnLog) {
  Cluster old{kNoAutovacuum};
  Pair pair{"ENCRYPTTRAIL", old};
  pair.home.rgsci("ADD MASTERKEY");
  postgres::Connection open = pair.source.connect();
  pair.open_transaction(open, ledger_rows(1, 10));
  postgres::Connection unseen = pair.source.connect();
  pair.open_transaction(unseen, "SELECT 1");  // It has its id, and has logged nothing.
  pair.source.sql(ledger_rows(11, 20));
  pair.catch_up();
  open.execute("COMMIT");
  old.restart(SIGINT);
  const ScratchFolder stale;
  std::filesystem::copy(old.wal_folder(), stale.path());
  pair.source.sql(ledger_rows(21, 9000));

  const auto fresh = run_pg_upgrade(old);
  point_at(pair, *fresh, "ENCRYPTTRAIL");
  EXPECT_THAT(pair.home.try_rgsci(kMoveExtract).err, has_message(Code::kUpgrade, "2 transaction(s)"));
  EXPECT_THAT(pair.home.try_rgsci(kMoveExtract + ", FROM " + stale.path().string()).err,
              has_message(Code::kUpgrade, stale.path()));
  pair.home.rgsci(kMoveExtract + ", FROM " + old.data_folder().string());
  EXPECT_TRUE(pair.home.shows("ext", "STOPPED"));

  // An initial load of the new cluster is known to be of the trail's source.
  pair.home.once("rep");
  pair.source.sql("CREATE TABLE loaded (n int); INSERT INTO loaded VALUES (1)");
  pair.target.sql("CREATE TABLE loaded (n int)");
  load_through_files(pair, "loaded", pair.home);
  pair.source.sql("DELETE FROM ledger WHERE id % 7 = 0; INSERT INTO loaded VALUES (2)");
  EXPECT_THAT(pair.home.once("ext"), Not(HasSubstr("WARNING")));
  pair.home.once("rep");
  EXPECT_TRUE(pair.is_equal());
}

TEST(SourceUpgrades, AnInitialLoadAfterwardsAlsoCoversTheOldClustersTransactions) {
  Cluster old{kNoAutovacuum};
  Pair pair{"", old, "CREATE TABLE keyless (n int)"};
  pair.source.sql("INSERT INTO keyless VALUES (1)");
  old.flush();
  pair.home.once("ext");
  const auto fresh = run_pg_upgrade(old, kNoAutovacuum);
  point_at(pair, *fresh);
  pair.home.rgsci(kMoveExtract);
  pair.source.sql("INSERT INTO keyless VALUES (2)");
  load_through_files(pair, "keyless", pair.home);
  pair.home.once("rep");
  pair.source.sql("INSERT INTO keyless VALUES (3)");
  pair.catch_up();
  EXPECT_EQ(pair.target.sql("SELECT n FROM keyless ORDER BY n"), "1 2 3");
}

TEST(SourceUpgrades, AnInitialLoadFromAnotherHomeCoversThemOnceTheTrailShowsTheUpgrade) {
  Cluster old{kNoAutovacuum};
  Pair pair{"", old, "CREATE TABLE keyless (n int)"};
  pair.source.sql("INSERT INTO keyless VALUES (1)");
  old.flush();
  pair.home.once("ext");
  const auto fresh = run_pg_upgrade(old, kNoAutovacuum);
  point_at(pair, *fresh);
  pair.source.sql("INSERT INTO keyless VALUES (2)");
  load_through_files(pair, "keyless", TestHome{});
  EXPECT_THAT(pair.home.abend_of("rep"), has_message(Code::kLoad, "UPGRADE"));
  pair.home.rgsci(kMoveExtract);
  pair.source.sql("INSERT INTO keyless VALUES (3)");
  pair.catch_up();
  EXPECT_EQ(pair.target.sql("SELECT n FROM keyless ORDER BY n"), "1 2 3");
}

TEST(SourceUpgrades, APumpAndKafkaGoOnWithEachChangeOnce) {
  Cluster first{kNoAutovacuum};
  Cluster promoted{kNoAutovacuum, &first};  // So that the upgrade goes back to a lower timeline.
  KafkaRig rig{kLedger,
               "gg.handlerlist=k\ngg.handler.k.type=kafka\ngg.handler.k.topicMappingTemplate=PREFIX.${tableName}",
               "TABLE public.*;", first};
  const TestHome far;
  const Database target = Cluster::shared_target().create(kLedger);
  far.replicat_parameters(target.conninfo());
  const std::uint16_t port = free_port();
  write_file(far / "dirprm/mgr.prm",
             fmt::format("PORT {} CLEARTEXT\nACCESSRULE, PROG *, IPADDR 127.0.0.1, ALLOW", port));
  far.rgsci("ADD REPLICAT rep, EXTTRAIL ./dirdat/aa\nSTART MGR\nSTART rep");
  write_file(
      rig.home / "dirprm/pump.prm",
      fmt::format("EXTRACT pump\nRMTHOST 127.0.0.1, MGRPORT {}, CLEARTEXT\nRMTTRAIL ./dirdat/aa\nTABLE public.*;",
                  port));
  rig.home.rgsci("ADD EXTRACT pump, EXTTRAILSOURCE ./dirdat/aa\nADD RMTTRAIL ./dirdat/aa, EXTRACT pump\nSTART pump");
  const auto write_at = [&](Cluster& cluster, int id, const std::string& commands) {
    rig.source.cluster = &cluster;
    rig.home.extract_parameters(rig.source, "DDL");
    rig.source.sql(ledger_rows(id, id));
    rig.home.rgsci(commands);
    rig.catch_up();
    wait_for("the far target", [&] { return target.contents() == rig.source.contents(); });
  };
  write_at(first, 1, "");
  wait_for_replay(first, promoted);
  first.stop(SIGINT);
  promoted.admin().sql("SELECT pg_promote()");
  write_at(promoted, 2, "");
  const auto fresh = run_pg_upgrade(promoted, kNoAutovacuum);
  write_at(*fresh, 3, kMoveExtract);
  write_at(*fresh, 4, "KILL pump\nSTART pump");
  rig.consume("ledger");
  EXPECT_EQ(rig.reader.sql("SELECT count(*), count(DISTINCT key) FROM message"), "4|4");
  wait_for("the far replicat's heartbeat", [&] {
    rig.home.once("ext");
    return has(far.rgsci("INFO HEARTBEAT, REPLICAT rep"), "EXT ==> PUMP");
  });
}

TEST(SourceUpgrades, WritesThatCannotBeDecodedAreRefusedWithAWayOn) {
  Cluster old{kNoAutovacuum};
  const std::string tables = kLedger + "CREATE SCHEMA side; CREATE TABLE side.t (n int)";
  Pair untouched{"", old, tables};
  Pair written{"", old, tables};
  Pair recycled{"", old, tables};
  written.source.sql(ledger_rows(1, 5));
  for (const Pair* pair : {&untouched, &written, &recycled}) pair->home.once("ext");

  const auto fresh = run_pg_upgrade(old, {{"wal_level", "replica"}, {"autovacuum", "off"}});
  for (Pair* pair : {&untouched, &written, &recycled}) point_at(*pair, *fresh);
  untouched.source.sql("INSERT INTO side.t VALUES (1); ANALYZE");
  untouched.source.sql("BEGIN;" + ledger_rows(1, 1) + "ROLLBACK");
  written.source.sql(ledger_rows(6, 9));
  EXPECT_THAT(untouched.home.try_rgsci(kMoveExtract).err, has_message(Code::kSourceUnfit, "wal_level"));
  fresh->configure({{"wal_level", "logical"}, {"wal_keep_size", "0"}});
  fresh->restart(SIGINT);
  untouched.source.sql(ledger_rows(1, 9));
  untouched.home.rgsci(kMoveExtract);
  untouched.catch_up();
  EXPECT_TRUE(untouched.is_equal());

  EXPECT_THAT(written.home.try_rgsci(kMoveExtract).err,
              AllOf(has_message(Code::kUpgrade, "public.ledger"), HasSubstr("UPGRADE, BEGIN NOW")));
  ASSERT_TRUE(fresh->recycle_wal());
  EXPECT_THAT(recycled.home.try_rgsci(kMoveExtract).err, has_message(Code::kUpgrade, "is missing"));
  EXPECT_THAT(written.home.rgsci(kMoveExtract + ", BEGIN NOW\nSTART ER *"), HasSubstr("will lack"));
  written.home.try_rgsci("VERIFY " + kPair + ", REPAIR");
  written.source.sql(ledger_rows(10, 12));
  written.home.rgsci(kWait);
  EXPECT_TRUE(written.is_equal());
}

TEST(SourceUpgrades, AnOldClusterThatRanOnAndAnUnrelatedOneAreRefused) {
  Cluster old{kNoAutovacuum};
  Pair pair{"TRANLOGOPTIONS LOGRETENTION ENABLED", old};
  pair.catch_up();
  Cluster rehearsal{kNoAutovacuum, &old};
  rehearsal.admin().sql("SELECT pg_promote()");
  const auto fresh = run_pg_upgrade(rehearsal);
  pair.source.sql(ledger_rows(1, 5));
  pair.catch_up();
  point_at(pair, *fresh);
  EXPECT_THAT(pair.home.try_rgsci(kMoveExtract).err, has_message(Code::kUpgrade, "has run since"));
  pair.home.extract_parameters(Cluster::shared_source().create(kLedger));
  for (const char* more : {"", ", BEGIN NOW"})
    EXPECT_THAT(pair.home.try_rgsci(kMoveExtract + more).err, has_message(Code::kUpgrade, "SOURCEDB"));
  point_at(pair, old, "TRANLOGOPTIONS LOGRETENTION ENABLED");
  pair.source.sql(ledger_rows(6, 9));
  pair.catch_up();
  EXPECT_TRUE(pair.is_equal());
}

TEST(SourceUpgrades, ArchivesAloneServeOnBothSidesAndChangesDoNotComeBack) {
  Cluster old{{{"archive_mode", "on"}}};
  const std::string options = "TRANLOGOPTIONS ARCHIVEDLOGONLY, ALTARCHIVELOGDEST " + old.archive().string();
  const std::string table = "CREATE TABLE keyless (n int); ALTER TABLE keyless REPLICA IDENTITY FULL";
  Pair pair{options, old, table};
  const TestHome back;
  pair.target.cluster->admin().sql("CHECKPOINT");
  back.add_extract(pair.target);
  back.add_replicat(pair.source.conninfo());
  back.once("rep");
  pair.source.sql("INSERT INTO keyless VALUES (1)");
  const std::string archiving = old.admin().sql("SHOW archive_command");

  const auto fresh = run_pg_upgrade(old);
  fresh->configure({{"archive_mode", "on"}, {"archive_command", archiving}});
  fresh->restart(SIGINT);
  point_at(pair, *fresh, options);
  back.replicat_parameters(pair.source.conninfo());
  pair.source.sql("INSERT INTO keyless VALUES (2)");
  pair.home.rgsci(kMoveExtract + ", FROM " + old.data_folder().string());
  pair.target.sql("INSERT INTO keyless VALUES (3)");
  for (int round = 0; round < 2; ++round) {
    fresh->archive_current_segment();
    pair.catch_up();
    pair.target.cluster->flush();
    back.once("ext");
    back.once("rep");
  }
  for (const Database& side : {pair.source, pair.target})
    EXPECT_EQ(side.sql("SELECT n FROM keyless ORDER BY n"), "1 2 3");
}

TEST(SourceUpgrades, AnExtractWithASlotCanAlwaysBeDeleted) {
  const std::string options = "TRANLOGOPTIONS LOGRETENTION ENABLED";
  Cluster old;
  const Database source = old.create(kLedger);
  const std::array<TestHome, 4> homes;
  for (const TestHome& home : homes) home.add_extract(source, options);
  EXPECT_THAT(homes[0].rgsci("DELETE ext !"), HasSubstr("dropped"));
  EXPECT_EQ(source.sql("SELECT count(*) FROM pg_replication_slots"), "3");
  old.stop();
  homes[1].extract_parameters(Cluster::shared_source().admin(), options);
  EXPECT_THAT(homes[1].try_rgsci("UNREGISTER EXTRACT ext LOGRETENTION").err, has_message(Code::kOtherCluster, "!"));
  homes[1].rgsci("UNREGISTER EXTRACT ext LOGRETENTION !\nDELETE ext");
  EXPECT_THAT(homes[2].rgsci("DELETE ext !"), HasSubstr("redogate_ext_"));
  std::filesystem::remove(homes[3] / "dirprm/ext.prm");
  for (const char* file : {"dirchk/ext.cpe", "dirchk/ext.slot"}) flip_bit(homes[3] / file, 20);
  homes[3].rgsci("DELETE ext !");
  for (const TestHome& home : homes) EXPECT_THAT(home.files_in("dirchk"), Not(testing::Contains(HasSubstr("ext."))));
}

}  // namespace
}  // namespace redogate::test
