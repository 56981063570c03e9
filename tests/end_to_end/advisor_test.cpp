// Each bottleneck is made so tight that no machine is fast enough to hide it.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/messages.h"
#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

void expect_advice(const TestHome& home, const std::string& group, const std::string& text) {
  std::string advice;
  try {
    wait_for(text, [&] { return has(advice = home.try_rgsci("ADVISE " + group + ", INTERVAL 1 SECOND").out, text); });
  } catch (const std::exception&) {
    FAIL() << "no " << text << " in " << advice;
  }
}

void commit_one_by_one(const Database& source, int count, const std::string& statement) {
  source.sql(fmt::format("DO $$ BEGIN SET synchronous_commit = off; FOR i IN 1..{} LOOP {}; COMMIT; END LOOP; END $$",
                         count, statement));
  source.cluster->flush();
}

TEST(Advisor, ShowsEveryStageOfAPairThatKeepsUp) {
  const Pair pair;
  EXPECT_THAT(pair.home.try_rgsci("ADVISE").err, has_message(Code::kCommand, "INFO ALL"));
  pair.home.rgsci("START ER *");
  const std::string advice = pair.home.rgsci("ADVISE INTERVAL 1 SECOND");
  EXPECT_THAT(advice, AllOf(HasSubstr("decode"), HasSubstr("% for new log"), HasSubstr("% for the trail"),
                            HasSubstr("commit"), HasSubstr("keeps up"), testing::Not(HasSubstr("Bottleneck"))));
  EXPECT_THAT(pair.home.try_rgsci("ADVISE rep, INTERVAL 1 SECOND", {"--json"}).out,
              AllOf(HasSubstr(R"("bottleneck":null)"), HasSubstr(R"("stage":"apply")")));
}

TEST(Advisor, NamesATableWithNoIndexOnItsKey) {
  const Pair pair;
  pair.target.sql("ALTER TABLE ledger DROP CONSTRAINT ledger_pkey");
  pair.source.sql(ledger_rows(1, 100'000));
  pair.source.sql("UPDATE ledger SET note = 'new'");
  pair.home.once("ext");
  const Process replicat{pair.home.daemon("rep")};
  expect_advice(pair.home, "rep", "public.ledger has no index on its key");
}

TEST(Advisor, NamesTheHolderOfALock) {
  const Pair pair;
  postgres::Connection other = pair.target.connect();
  other.execute("SET application_name = 'report'; BEGIN; LOCK ledger IN SHARE MODE");
  pair.source.sql(ledger_rows(1, 2));
  pair.home.rgsci("START ER *");
  expect_advice(pair.home, "rep", "on the target (postgres, report)");
}

TEST(Advisor, TellsCommitOrderFromHotRowsAndFromRowByRow) {
  const Pair pair;
  // It is not replicated, and makes every tenth insert slow.
  pair.target.sql("ALTER TABLE ledger ADD CHECK (id % 10 <> 0 OR pg_sleep(0.2)::text = '')");
  commit_one_by_one(pair.source, 5000, "INSERT INTO ledger VALUES (i)");
  pair.home.once("ext");
  for (const auto& [parameters, text] :
       {std::pair{"GROUPTRANSOPS 1\nAPPLY_PARALLELISM 4", "DEPENDENT_TRANSACTIONS"},
        {"NOBATCHSQL", "Remove NOBATCHSQL"},
        {"APPLY_PARALLELISM 1\nBATCHSQL BYTESPERQUEUE 2000", "raise APPLY_PARALLELISM"}}) {
    pair.home.replicat_parameters(pair.target.conninfo(), parameters);
    const Process replicat{pair.home.daemon("rep")};
    expect_advice(pair.home, "rep", text);
  }

  const Pair hot;
  hot.target.sql("ALTER TABLE ledger ADD CHECK (pg_sleep(0.1)::text = '')");
  commit_one_by_one(hot.source, 1000, "INSERT INTO ledger VALUES (1) ON CONFLICT (id) DO UPDATE SET note = i");
  hot.home.once("ext");
  hot.home.replicat_parameters(hot.target.conninfo(), "GROUPTRANSOPS 1\nAPPLY_PARALLELISM 4");
  const Process replicat{hot.home.daemon("rep")};
  expect_advice(hot.home, "rep", "change the same rows");
}

TEST(Advisor, NamesASlowDisk) {
  for (const auto& [call, path, text] : {std::tuple{"fsync", "dirdat", "syncing the trail is slow"},
                                         {"pwrite", "dirdat", "writing the trail is slow"},
                                         {"pread", "pg_wal", "reading the log is slow"}}) {
    const Pair pair{"CHECKPOINTSECS 1"};
    const Process load{{pair.source.pgbench({"-n", "-T", "60", "-R", "200", "-f", "-"}),
                        {},
                        "INSERT INTO ledger VALUES (txid_current())"}};
    const Process extract{pair.home.daemon("ext", {{"FAULT_SLOW", call}, {"FAULT_PATH", path}})};
    expect_advice(pair.home, "ext", text);
  }
}

TEST(Advisor, NamesATargetThatDoesNotSyncOrIsDown) {
  Cluster targets;
  const Database source = Cluster::shared_source().create(kLedger);
  const Database target = targets.create(kLedger);
  const TestHome home;
  home.add_extract(source);
  home.add_replicat(target.conninfo());
  home.rgsci("START ER *");
  target.sql("ALTER SYSTEM SET synchronous_standby_names = 'absent'");
  target.sql("SELECT pg_reload_conf(), pg_sleep(0.2)");
  source.sql(ledger_rows(1, 2));
  expect_advice(home, "rep", "slow to make a commit durable");
  targets.stop();
  expect_advice(home, "rep", "waits for a problem to pass");
}

}  // namespace
}  // namespace redogate::test
