// Bounded memory, bounded recovery, and the operator's say over open transactions.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "extract/sources/postgres_wal/capture/saved_capture.h"
#include "tests/support/messages.h"
#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

const std::string kSmallCache = "CACHEMGR CACHESIZE 1MB";

TEST(Recovery, ATransactionFarLargerThanTheCacheTakesLittleMemory) {
  const Pair pair{kSmallCache};
  pair.source.sql("BEGIN;" + ledger_rows(1, 600'000) + "SAVEPOINT s;" + ledger_rows(-50'000, -1) + "ROLLBACK TO s;" +
                  ledger_rows(0, 0) + "COMMIT");
  const std::uint64_t of_sanitizer = std::getenv("SANITIZED") != nullptr ? kGiB : 0;
  EXPECT_LT(pair.home.try_once("ext").peak_bytes, 40 * kMiB + of_sanitizer);
  EXPECT_LT(pair.home.try_once("rep").peak_bytes, 70 * kMiB + of_sanitizer);
  EXPECT_TRUE(pair.is_equal());
  EXPECT_THAT(pair.home.files_in("dirtmp"), IsEmpty());
}

// Each later write borrows from a tuple that has been spilled, and saved in a BR checkpoint.
TEST(Recovery, ALargeObjectFarLargerThanTheCacheTakesLittleMemory) {
  Cluster server{{{"max_wal_size", "1GB"}}};
  const Pair pair{kSmallCache, server};
  pair.source.sql(R"(SELECT lo_create(70000);
      SELECT count(lo_put(70000, at, data || data || data || data))
      FROM generate_series(0, 149 * 1048576, 1048576) at,
           (SELECT string_agg(repeat(md5(n::text), 2), '')::bytea data FROM generate_series(1, 4096) n) piece)");
  const std::uint64_t of_sanitizer = std::getenv("SANITIZED") != nullptr ? kGiB : 0;
  EXPECT_LT(pair.home.try_once("ext").peak_bytes, 50 * kMiB + of_sanitizer);
  pair.source.sql("SELECT count(lo_put(70000, at, 'x')) FROM generate_series(5, 100000000, 999983) at");
  pair.source.sql("SELECT lo_truncate(lo_open(70000, 131072), 60000000)");
  EXPECT_THAT(pair.home.once("ext"), HasSubstr("bounded recovery: resuming"));
  pair.home.once("rep");
  const std::string digest = "SELECT md5(lo_get(70000))";
  EXPECT_EQ(pair.target.sql(digest), pair.source.sql(digest));
  EXPECT_THAT(pair.home.files_in("dirtmp"), IsEmpty());
}

TEST(Recovery, ManySubtransactionsOpenTransactionsAndTables) {
  Cluster sources{{{"max_prepared_transactions", "2000"}}};
  const Pair pair{kSmallCache, sources};
  postgres::Connection connection = pair.source.connect();
  for (int id = 1; id <= 2000; ++id)
    connection.execute(fmt::format("BEGIN; {} PREPARE TRANSACTION '{}'", ledger_rows(-id * 5, -id * 5 + 4), id));
  connection.execute(
      "DO $$ BEGIN FOR i IN 1..20000 LOOP BEGIN INSERT INTO ledger VALUES (i); PERFORM 1 / (i % 50); EXCEPTION WHEN "
      "OTHERS THEN END; END LOOP; END $$");
  const std::string tables =
      "DO $$ BEGIN FOR i IN 1..200 LOOP EXECUTE format('CREATE TABLE t%s (id int); {}', i, i); END LOOP; END $$";
  connection.execute(fmt::format(fmt::runtime(tables), "INSERT INTO t%s VALUES (1)"));
  pair.target.sql(fmt::format(fmt::runtime(tables), ""));
  pair.catch_up();
  for (int id = 1; id <= 2000; ++id)
    connection.execute(fmt::format("{} PREPARED '{}'", id % 3 == 0 ? "ROLLBACK" : "COMMIT", id));
  pair.catch_up();
  EXPECT_EQ(pair.target.contents(), pair.source.contents());
}

TEST(Recovery, AKillAtAnyWriteOfASpillABrCheckpointOrTheTrailLosesNothing) {
  const Pair pair{kSmallCache};
  postgres::Connection client = pair.source.connect();
  int next = 0;
  const auto more_rows = [&] { return ledger_rows(next * 7000, next * 7000 + 6999); };
  client.execute("BEGIN");
  for (const std::string files : {".spill", ".br", "manifest", "ext.cpe", "dirdat"}) {
    int kills = 0;
    for (int write = 1; write <= 3; ++write) {
      ++next;
      client.execute(more_rows() + "SAVEPOINT s; DELETE FROM ledger WHERE id % 9 = 0; ROLLBACK TO s");
      pair.source.sql(ledger_rows(-next * 1000, -next * 1000 + 999));
      const Outcome outcome =
          pair.home.try_once("ext", {{"FAULT_PATH", files}, {"FAULT_KILL_AT", std::to_string(write)}});
      ASSERT_TRUE(outcome.status == 0 || outcome.status == 128 + SIGKILL) << outcome.err;
      EXPECT_THAT(outcome.err, Not(HasSubstr("unusable")));
      kills += outcome.status == 0 ? 0 : 1;
      pair.home.once("rep");
    }
    EXPECT_GT(kills, 0) << files;
  }
  client.execute("COMMIT");
  pair.catch_up();
  EXPECT_TRUE(pair.is_equal());
  EXPECT_THAT(pair.home.files_in("dirtmp"), IsEmpty());
}

// The next sync would succeed, without the bytes that this one has dropped.
TEST(Recovery, ASyncThatFailsOnceIsAnAbendEvenIfItBlamesAFullDisk) {
  const Pair pair{kSmallCache};
  postgres::Connection client = pair.source.connect();
  client.execute("BEGIN");
  int next = 0;
  for (const std::string files : {"/BR/ext", "/dirchk", "/dirdat"}) {
    int failures = 0;
    for (int sync = 1; sync <= 6; ++sync) {
      ++next;
      client.execute(ledger_rows(next * 100, next * 100 + 99));
      pair.source.sql(ledger_rows(-next * 5000, -next * 5000 + 4999));
      const Outcome outcome =
          pair.home.try_once("ext", {{"FAULT_PATH", files}, {"FAULT_SYNC_FAILS_AT", std::to_string(sync)}});
      const bool has_failed = has(outcome.err, "a sync was made to fail");
      EXPECT_EQ(outcome.status != 0, has_failed) << files << ' ' << sync << ' ' << outcome.err;
      EXPECT_THAT(outcome.err, Not(HasSubstr("unusable")));
      failures += has_failed ? 1 : 0;
    }
    EXPECT_GT(failures, 1) << files;
  }
  client.execute("COMMIT");
  pair.catch_up();
  EXPECT_TRUE(pair.is_equal());
}

TEST(Recovery, NoLogIsReleasedForASpillFileThatTheDiskHasLost) {
  const Pair pair{kSmallCache};
  postgres::Connection client = pair.source.connect();
  Process extract{pair.home.daemon("ext")};
  pair.open_transaction(client, ledger_rows(1, 30'000));
  pair.wait_until_captured();
  for (const std::string& name : pair.home.files_in("dirtmp")) flip_bit(pair.home / "dirtmp" / name, 100);
  EXPECT_THAT(extract.end(SIGTERM).err, HasSubstr("is damaged"));
  client.execute("COMMIT");
  EXPECT_THAT(pair.home.once("ext"), Not(HasSubstr("unusable")));
  pair.home.once("rep");
  EXPECT_TRUE(pair.is_equal());
}

TEST(Recovery, AnOpenTransactionWithDdlOutlivesItsLog) {
  Cluster sources{{{"wal_keep_size", "0"}}};
  const Pair pair{"BR BRINTERVAL 1S, BRDIR elsewhere\nWARNLONGTRANS 1S\nTRANLOGOPTIONS LOGRETENTION DISABLED", sources};
  Process extract{pair.home.daemon("ext")};
  postgres::Connection client = pair.source.connect();
  const std::string widen = "ALTER TABLE ledger ADD n int DEFAULT 5;";
  const std::string xid = pair.open_transaction(client, ledger_rows(1, 50) + widen);
  const std::string first = sources.current_segment();
  pair.source.sql("SELECT pg_switch_wal()");
  pair.wait_until_captured();
  pair.source.sql("CHECKPOINT");
  wait_for("a BR checkpoint", [&] { return pair.home.rgsci("INFO ext, OLDESTLOG") > first + '\n'; });
  wait_for("the warning", [&] { return has(extract.errors_so_far(), "transaction " + xid + " has been open"); });
  EXPECT_THAT(extract.end(SIGKILL).err, HasSubstr("user postgres, process"));
  pair.source.sql("CHECKPOINT");
  ASSERT_FALSE(std::filesystem::exists(sources.wal_folder() / first));
  client.execute("ALTER TABLE ledger ALTER n SET NOT NULL; UPDATE ledger SET n = 6 WHERE id = 1; COMMIT");

  const Path manifest = pair.home / "elsewhere/ext" / pair.home.files_in("elsewhere/ext").back();
  flip_bit(manifest, 40);
  EXPECT_THAT(pair.home.abend_of("ext"),
              AllOf(HasSubstr("manifest is damaged"), HasSubstr("WAL segment"), HasSubstr("missing")));
  flip_bit(manifest, 40);
  std::filesystem::rename(manifest, pair.home / "aside");
  std::filesystem::create_symlink(manifest, manifest);
  EXPECT_THAT(pair.home.abend_of("ext"), testing::ContainsRegex("may be whole. Check the path.*ALTARCHIVELOGDEST"));
  std::filesystem::rename(pair.home / "aside", manifest);
  pair.target.sql(widen);
  pair.catch_up();
  EXPECT_TRUE(pair.is_equal());
}

TEST(Recovery, ACleanStopRereadsNothingAndUnusableBrFilesMeanNormalRecovery) {
  const Pair pair;
  postgres::Connection client = pair.source.connect();
  pair.open_transaction(client, ledger_rows(1, 5000));
  pair.home.once("ext");
  EXPECT_THAT(pair.home.once("ext"),
              AllOf(has_message(Code::kRecovery, " 1 open"), has_message(Code::kRecovery, " 0 bytes")));
  for (const std::string& name : pair.home.files_in("BR/ext")) {
    if (name.ends_with(".br")) std::filesystem::resize_file(pair.home / "BR/ext" / name, 3);
  }
  client.execute("COMMIT");
  EXPECT_THAT(pair.home.once("ext"), AllOf(HasSubstr("unusable"), HasSubstr("normal recovery")));
  pair.home.once("rep");
  EXPECT_TRUE(pair.is_equal());
}

TEST(Recovery, AnUnusableBrCheckpointIsReplacedAtOnce) {
  const Pair pair;
  postgres::Connection client = pair.source.connect();
  pair.open_transaction(client, ledger_rows(1, 5));
  pair.home.once("ext");
  const Path damaged = pair.home / "BR/ext" / pair.home.files_in("BR/ext").front();
  std::filesystem::resize_file(damaged, 3);
  Process extract{pair.home.daemon("ext")};
  wait_for("a BR checkpoint", [&] { return !std::filesystem::exists(damaged); });
  EXPECT_THAT(extract.end(SIGKILL).err, HasSubstr("unusable"));
  EXPECT_THAT(pair.home.once("ext"), HasSubstr("bounded recovery: resuming"));
}

TEST(Recovery, ABrCheckpointThatFailsToOpenIsReplaced) {
  const Pair pair;
  postgres::Connection client = pair.source.connect();
  pair.open_transaction(client, ledger_rows(1, 5));
  pair.home.once("ext");
  const Path manifest = pair.home / "BR/ext" / pair.home.files_in("BR/ext").back();
  std::filesystem::remove(manifest);
  std::filesystem::create_symlink(manifest, manifest);
  EXPECT_THAT(pair.home.once("ext"), AllOf(HasSubstr("cannot open"), HasSubstr("normal recovery")));
  EXPECT_THAT(pair.home.once("ext"), HasSubstr("bounded recovery: resuming"));
}

TEST(Recovery, AnOutdatedBrCheckpointGivesWayOnAFullDisk) {
  const Pair pair;
  postgres::Connection client = pair.source.connect();
  pair.open_transaction(client, ledger_rows(1, 5));
  pair.home.once("ext");
  const std::string full = pair.home.files_in("BR/ext").back() + ".new";
  std::filesystem::copy(pair.home / "BR/ext", pair.home / "outdated");
  client.execute("COMMIT");
  pair.source.sql("CHECKPOINT");
  pair.home.once("ext");
  std::filesystem::remove_all(pair.home / "BR/ext");
  std::filesystem::rename(pair.home / "outdated", pair.home / "BR/ext");
  std::filesystem::create_symlink("/dev/full", pair.home / "BR/ext" / full);
  EXPECT_THAT(pair.home.once("ext"), AllOf(HasSubstr("normal recovery"), Not(HasSubstr("unusable"))));
  EXPECT_EQ(pair.home.files_in("BR/ext"), std::vector{full});
  pair.home.once("rep");
  EXPECT_TRUE(pair.is_equal());
}

TEST(Recovery, ABrCheckpointThatIsWholeButMakesNoSenseMeansNormalRecovery) {
  const Pair pair;
  postgres::Connection client = pair.source.connect();
  pair.open_transaction(client, ledger_rows(1, 5));
  pair.home.once("ext");
  extract::BoundedRecovery saved{local_file_system(), pair.home / "BR/ext",
                                 std::stoull(pair.home.files_in("BR/ext").back(), nullptr, 16),
                                 extract::wal_br_format()};
  extract::CaptureStart start = extract::load_capture(saved).value();
  start.progress.redo_points.clear();
  saved.save({{extract::to_blob(start.progress), extract::to_blob(start.dictionary), {}}});
  client.execute("COMMIT");
  EXPECT_THAT(pair.home.once("ext"),
              AllOf(has_message(Code::kBoundedRecoveryUnusable, "redo point"), HasSubstr("normal recovery")));
  pair.home.once("rep");
  EXPECT_TRUE(pair.is_equal());
}

TEST(Recovery, ATableAddedToTheParametersGetsAnOpenTransactionWhole) {
  const Pair pair{"TABLEEXCLUDE public.ledger"};
  postgres::Connection client = pair.source.connect();
  pair.open_transaction(client, ledger_rows(1, 5));
  pair.home.once("ext");
  pair.home.extract_parameters(pair.source);
  client.execute(ledger_rows(6, 9) + "COMMIT");
  pair.catch_up();
  EXPECT_TRUE(pair.is_equal());
}

TEST(Recovery, SkipTransAndForceTransHoldThroughARestart) {
  for (const std::string recovery : {"", "BR BROFF"}) {
    const Pair pair{recovery};
    Process extract{pair.home.daemon("ext")};
    postgres::Connection first = pair.source.connect();
    postgres::Connection second = pair.source.connect();
    const std::string skipped = pair.open_transaction(first, "SAVEPOINT s;" + ledger_rows(1, 2));
    const std::string forced = pair.open_transaction(second, ledger_rows(11, 12));
    pair.wait_until_captured();
    EXPECT_THAT(pair.home.rgsci("SEND ext, SHOWTRANS"),
                AllOf(HasSubstr("XID:                 " + skipped), HasSubstr("Items:               2")));
    EXPECT_THAT(pair.home.try_rgsci("SEND ext, SKIPTRANS " + skipped).err, HasSubstr("Add FORCE"));
    EXPECT_THAT(pair.home.try_rgsci("SEND ext, SKIPTRANS " + forced + " FORCE").err, HasSubstr("only the oldest"));
    EXPECT_THAT(
        pair.home.rgsci(fmt::format("SEND ext, SKIPTRANS {} FORCE\nSEND ext, FORCETRANS {} FORCE\nSEND ext, SHOWTRANS",
                                    skipped, forced)),
        AllOf(HasSubstr("diverge"), HasSubstr("No transactions found")));
    extract.end(SIGKILL);
    pair.catch_up();
    EXPECT_EQ(pair.target.sql("SELECT id FROM ledger ORDER BY id"), "11 12");
    first.execute(ledger_rows(3, 3) + "COMMIT");
    second.execute(ledger_rows(13, 13) + "COMMIT");
    pair.catch_up();
    EXPECT_EQ(pair.target.sql("SELECT id FROM ledger ORDER BY id"), "11 12 13");
  }
}

TEST(Recovery, ASkippedTransactionHoldsNoLogEvenInsideASavepoint) {
  const Pair pair{"BR BROFF"};
  Process extract{pair.home.daemon("ext")};
  postgres::Connection client = pair.source.connect();
  const std::string xid = pair.open_transaction(client, ledger_rows(1, 1) + "SAVEPOINT s;" + ledger_rows(2, 2));
  pair.wait_until_captured();
  pair.home.rgsci("SEND ext, SKIPTRANS " + xid + " FORCE");
  pair.source.sql("CHECKPOINT");
  pair.wait_until_captured();
  extract.end(SIGTERM);
  client.execute(ledger_rows(3, 3) + "CREATE TABLE late (id int); COMMIT");
  pair.source.sql("INSERT INTO late VALUES (4)");
  pair.home.once("ext");
  EXPECT_THAT(pair.home.trail(), AllOf(HasSubstr(R"("table":"late")"), Not(HasSubstr("ledger"))));
}

TEST(Recovery, TheControlSocketIsPrivateAndTellsOfCacheAndBr) {
  const Pair pair{kSmallCache};
  const Process extract{pair.home.daemon("ext")};
  postgres::Connection client = pair.source.connect();
  pair.open_transaction(client, ledger_rows(1, 20'000));
  pair.wait_until_captured();
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(pair.home / "dirpcs/ext.sock").permissions(),
            perms::owner_read | perms::owner_write);
  EXPECT_THAT(pair.home.rgsci("SEND ext, CACHEMGR CACHESTATS\nSEND ext, BR BRCHECKPOINT IMMEDIATE\nSEND ext, BR "
                              "BRSTATUS\nINFO ext, SHOWCH"),
              AllOf(HasSubstr("Spilled Transactions 1"), HasSubstr("Saved Transactions   1"),
                    HasSubstr("Recovery Checkpoint"), HasSubstr("BR Checkpoint (")));
  client.execute("ROLLBACK");
  pair.wait_until_captured();
  EXPECT_THAT(pair.home.files_in("dirtmp"), IsEmpty());
}

TEST(Recovery, RequestsAreAnsweredWhileADecodingThreadWaitsForRoom) {
  const Pair pair;
  pair.source.sql(
      "DO 'BEGIN FOR n IN 0..299 LOOP INSERT INTO ledger SELECT n * 200 + i, md5(i::text) FROM "
      "generate_series(1, 200) i; COMMIT; END LOOP; END'");
  write_file(pair.home / "full", "");
  Process extract{pair.home.daemon("ext", {{"FAULT_PATH", "dirdat"}, {"FAULT_FULL_WHILE", pair.home / "full"}})};
  wait_for("the warning", [&] { return has(extract.errors_so_far(), "No space left"); });
  EXPECT_THAT(pair.home.rgsci("SEND ext, REPORT"), HasSubstr("Statistics written"));
  std::filesystem::remove(pair.home / "full");
  const Process replicat{pair.home.daemon("rep")};
  pair.wait_until_equal();
}

TEST(Recovery, AFullDiskIsWaitedOut) {
  for (const std::string folder : {"dirdat", "dirtmp", "/BR/", "dirchk"}) {
    SCOPED_TRACE(folder);
    const Pair pair{kSmallCache + "\nBR BRINTERVAL 1S"};
    write_file(pair.home / "full", "");
    Process extract{pair.home.daemon("ext", {{"FAULT_PATH", folder}, {"FAULT_FULL_WHILE", pair.home / "full"}})};
    const Process replicat{pair.home.daemon("rep")};
    pair.source.sql(ledger_rows(1, 20'000));
    wait_for("the warning", [&] { return has(extract.errors_so_far(), "No space left"); });
    EXPECT_THAT(pair.home.rgsci("SEND ext, STATUS"), HasSubstr("Current status"));
    std::filesystem::remove(pair.home / "full");
    pair.wait_until_equal();
    EXPECT_THAT(pair.home.rgsci("SEND ext, BR BRCHECKPOINT IMMEDIATE"), HasSubstr("taken"));
    EXPECT_EQ(extract.end(SIGTERM).status, 0);
  }
}

}  // namespace
}  // namespace redogate::test
