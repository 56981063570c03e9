// A group that cannot go on says why, stops when told to, and is in nobody's way.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include "replicat/targets/sqlite/database.h"
#include "tests/support/fake_systemd.h"
#include "tests/support/kafka_rig.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

const std::string kLockRequests =
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";

struct LockHolder {
  LockHolder(const Database& database, const std::string& statement) : connection{database.connect()} {
    connection.execute("SET application_name = 'report'; BEGIN; " + statement);
  }
  std::string in_words() const {
    return fmt::format("process {} (postgres, report, idle in transaction)", connection.session().process);
  }

  postgres::Connection connection;
};

std::string await_status(const TestHome& home, const std::string& group, const std::string& words) {
  std::string status;
  wait_for(words, [&] { return has(status = home.try_rgsci("SEND " + group + ", STATUS").out, words); });
  return status;
}

Launch replicat_after(const Pair& pair, const std::string& statements, const std::string& parameters,
                      Variables variables = {}) {
  pair.source.sql(statements);
  pair.source.cluster->flush();
  pair.home.once("ext");
  pair.home.replicat_parameters(pair.target.conninfo(), parameters);
  return pair.home.daemon("rep", std::move(variables));
}

TEST(HeldUp, AReplicatOnALockAnswersStarvesTheWatchdogAndStopsCleanly) {
  for (const char* parameters : {"NOBATCHSQL", "GROUPTRANSOPS 1"}) {
    SCOPED_TRACE(parameters);
    const Pair pair{"", Cluster::shared_source(), kLedger + ledger_rows(1, 3)};
    LockHolder holder{pair.target, "SELECT FROM ledger WHERE id = 2 FOR UPDATE"};
    const FakeSystemd systemd;
    Process replicat{replicat_after(pair, "UPDATE ledger SET note = 'secret'", parameters, systemd.variables())};
    EXPECT_THAT(await_status(pair.home, "rep", holder.in_words()),
                HasSubstr("Waiting: a lock on a row of public.ledger"));
    systemd.was_fed();
    EXPECT_THAT(pair.home.rgsci("SEND rep, LOGEND"), HasSubstr("NO."));
    EXPECT_THAT(pair.home.try_rgsci("SEND rep, REPORT").err, AllOf(HasSubstr("RG-1333"), HasSubstr(holder.in_words())));
    EXPECT_THAT(pair.home.rgsci("INFO rep"), HasSubstr(holder.in_words()));
    EXPECT_FALSE(systemd.was_fed());
    EXPECT_EQ(replicat.end(SIGTERM).status, 0);
    wait_for("the request to go", [&] { return pair.target.sql(kLockRequests) == "0"; });
    holder.connection.execute("COMMIT");
    pair.home.once("rep");
    EXPECT_TRUE(pair.is_equal());
  }
}

TEST(HeldUp, AKilledReplicatLeavesNoLockRequest) {
  const Pair pair;
  const LockHolder holder{pair.target, "LOCK ledger IN SHARE MODE"};
  Process replicat{replicat_after(pair, ledger_rows(1, 1), "")};
  wait_for("the request", [&] { return pair.target.sql(kLockRequests) == "1"; });
  replicat.end(SIGKILL);
  wait_for("the request to go", [&] { return pair.target.sql(kLockRequests) == "0"; });
}

TEST(HeldUp, ALongStatementFeedsTheWatchdog) {
  const Pair pair;
  pair.target.sql(R"(
      CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(600); RETURN NEW; END';
      CREATE TRIGGER dawdle BEFORE INSERT ON ledger FOR EACH ROW EXECUTE FUNCTION dawdle();
      ALTER TABLE ledger ENABLE ALWAYS TRIGGER dawdle)");
  const FakeSystemd systemd;
  const Process replicat{replicat_after(pair, ledger_rows(1, 1), "", systemd.variables())};
  await_status(pair.home, "rep", "is running a long statement");
  systemd.was_fed();
  wait_for("the watchdog's food", [&] { return systemd.was_fed(); });
}

TEST(HeldUp, DdlAndTruncateLetReadersPass) {
  for (const char* statement : {"ALTER TABLE ledger ADD remark text", "TRUNCATE ledger"}) {
    SCOPED_TRACE(statement);
    const Pair pair{"DDL", Cluster::shared_source(), kLedger + ledger_rows(1, 3)};
    LockHolder holder{pair.target, "TABLE ledger"};
    const FakeSystemd systemd;
    const Process replicat{replicat_after(pair, statement, "DDL INCLUDE MAPPED", systemd.variables())};
    EXPECT_THAT(await_status(pair.home, "rep", holder.in_words()), HasSubstr("a lock on public.ledger"));
    systemd.was_fed();
    for (int reader = 0; reader < 2; ++reader) {
      wait_for("a try", [&] { return pair.target.sql(kLockRequests) == "1"; });
      EXPECT_EQ(pair.target.sql("SET lock_timeout = '10s'; SELECT count(*) FROM ledger"), "3");
    }
    EXPECT_FALSE(systemd.was_fed());
    holder.connection.execute("COMMIT");
    pair.wait_until_equal();
  }
}

TEST(HeldUp, DdlGivesWayToThoseWhoWaitForItsEarlierLocks) {
  const Pair pair{"DDL", Cluster::shared_source(), kLedger + ledger_rows(1, 3) + "CREATE TABLE first (id int)"};
  LockHolder holder{pair.target, "TABLE ledger"};
  const Process replicat{
      replicat_after(pair, "ALTER TABLE first ADD a int; ALTER TABLE ledger ADD b int", "DDL INCLUDE MAPPED")};
  await_status(pair.home, "rep", holder.in_words());
  EXPECT_EQ(pair.target.sql("SET lock_timeout = '20s'; SELECT count(*) FROM first"), "0");
  holder.connection.execute("COMMIT");
  pair.wait_until_equal();
}

TEST(HeldUp, DdlGetsPastReadersThatOverlap) {
  const Pair pair{"DDL", Cluster::shared_source(), kLedger + ledger_rows(1, 3)};
  const Launch launch = replicat_after(pair, "ALTER TABLE ledger ADD remark text", "DDL INCLUDE MAPPED");
  // Each reads for longer than a short try lasts.
  write_file(pair.home / "read.sql", R"(
      BEGIN; LOCK ledger IN ACCESS SHARE MODE; SELECT pg_sleep(0.6 + random() / 5); COMMIT;)");
  const Process readers{{pair.target.pgbench({"-n", "-c", "4", "-T", "100", "-f", pair.home / "read.sql"})}};
  wait_for("the readers",
           [&] { return pair.target.sql("SELECT count(*) FROM pg_locks WHERE relation = 'ledger'::regclass") == "4"; });
  const Process replicat{launch};
  pair.wait_until_equal();
}

TEST(HeldUp, AReplicatNamesTheOtherWriterOfASqliteFile) {
  const Pair pair;
  pair.home.replicat_parameters("sqlite:replica.db", "", "MAP public.*, TARGET *;");
  pair.catch_up();
  const replicat::sqlite::Database other{pair.home / "replica.db", false};
  other.execute("BEGIN IMMEDIATE");
  pair.source.sql(ledger_rows(1, 1));
  pair.home.once("ext");
  Process replicat{pair.home.daemon("rep")};
  await_status(pair.home, "rep", fmt::format("locked, by process {} (redogate_tests)", ::getpid()));
  EXPECT_EQ(replicat.end(SIGTERM).status, 0);
}

TEST(HeldUp, AReplicatSaysThatKafkaDoesNotAcknowledge) {
  const KafkaRig rig{kLedger, ""};
  if (!rig.is_mock()) GTEST_SKIP() << "it takes the brokers down";
  const Process extract{rig.home.daemon("ext")};
  Process replicat{rig.home.daemon("rep")};
  await_status(rig.home, "rep", "At EOF");
  wait_for("the start", [&] { return rig.home.shows("rep", "RUNNING"); });
  rig.set_brokers_up(false);
  rig.source.sql(ledger_rows(1, 1));
  await_status(rig.home, "rep", "Waiting: Kafka has not acknowledged 1 message(s)");
  EXPECT_EQ(replicat.end(SIGTERM).status, 0);
}

TEST(HeldUp, AnExtractNamesWhoKeepsItFromTheCatalog) {
  const Pair pair{"DDL"};
  pair.source.sql("CREATE VIEW v AS TABLE ledger");
  LockHolder holder{pair.source, "LOCK ledger"};
  const Process extract{pair.home.daemon("ext")};
  await_status(pair.home, "ext", "public.ledger is locked by " + holder.in_words());
  holder.connection.execute("COMMIT");
  pair.wait_until_captured();
}

TEST(HeldUp, AnExtractAnswersInTheMiddleOfALargeTransaction) {
  const Pair pair{"CACHEMGR CACHESIZE 1MB"};
  pair.source.sql(ledger_rows(1, 60'000));
  const Process extract{pair.home.daemon("ext", {{"FAULT_PATH", "dirtmp"}, {"FAULT_SLOW", "pread"}})};
  await_status(pair.home, "ext", "Processing data: going through one large transaction");
}

TEST(HeldUp, MessagesKeepTheServersDetailAndHint) {
  const Pair pair;
  pair.target.sql(R"(
      CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS
        $$BEGIN RAISE 'closed' USING DETAIL = 'For the audit.', HINT = 'Come back in May.'; END$$;
      CREATE TRIGGER refuse BEFORE INSERT ON ledger FOR EACH ROW EXECUTE FUNCTION refuse();
      ALTER TABLE ledger ENABLE ALWAYS TRIGGER refuse)");
  replicat_after(pair, ledger_rows(1, 1), "");
  EXPECT_THAT(pair.home.abend_of("rep"),
              HasSubstr("closed: For the audit. (SQLSTATE P0001). The server's hint: Come back in May."));
}

}  // namespace
}  // namespace redogate::test
