// /healthz, the metrics and the alert rules say "fine" only when that is known.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <sstream>
#include <thread>

#include "tests/support/health_pages.h"

namespace redogate::test {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr double kMegabyte = 1 << 20;

// In segments of 1 MB.
void write_log(const Database& source, int segments) {
  for (int segment = 0; segment < segments; ++segment)
    source.sql("SELECT pg_logical_emit_message(false, 'pad', 'x'); SELECT pg_switch_wal()");
}

TEST(Health, AStoppedExtractLagsAndItsSlotIsSeenToGrowUntilItIsAtRisk) {
  Cluster cluster{{{"wal_keep_size", "0"}, {"max_slot_wal_keep_size", "20MB"}}};
  const Pair pair{"TRANLOGOPTIONS LOGRETENTION ENABLED", cluster};
  pair.catch_up();
  const HealthPages pages{pair.home, "LAGCRITICALSECONDS 2\nCHECKSECONDS 1"};
  pair.home.rgsci("START MGR");
  pages.wait_for_health("EXTRACT EXT is STOPPED, and lags by");

  write_log(pair.source, 5);
  wait_for("the slot's size", [&] { return pages.metric("slot_bytes") > 4 * kMegabyte; });
  EXPECT_GT(pages.metric("log_held_bytes"), 4 * kMegabyte);
  EXPECT_EQ(pages.metric("log_at_risk"), 0);
  run_well({{"promtool", "check", "metrics"}, {}, pages.get("/metrics")});

  write_log(pair.source, 8);
  wait_for("the risk", [&] { return pages.metric("log_at_risk") == 1; });
  EXPECT_THAT(pair.home.rgsci("INFO ext"), HasSubstr("AT RISK"));
  wait_for("the warning", [&] { return has(read_file(pair.home / "dirrpt/mgr.rpt"), "RG-1409"); });

  // As the runbook says.
  pair.home.rgsci("START ER *");
  pair.source.sql("CHECKPOINT");
  pair.wait_until_captured();
  pair.home.rgsci("SEND ext, BR BRCHECKPOINT IMMEDIATE");
  wait_for("the end of the risk", [&] { return pages.metric("log_at_risk") == 0; });
  pages.wait_for_health("# 200");
}

TEST(Health, WithNoSlotTheRiskShowsBeforeTheLogIsGone) {
  Cluster cluster{{{"wal_keep_size", "16MB"}}};
  const Pair pair{"", cluster};
  pair.catch_up();
  const HealthPages pages{pair.home, "CHECKSECONDS 1"};
  pair.home.rgsci("START MGR");
  wait_for("the first check", [&] { return pages.metric("log_at_risk") == 0; });
  EXPECT_EQ(pages.metric("slot_bytes"), std::nullopt);

  write_log(pair.source, 10);
  pair.source.sql("CHECKPOINT");
  wait_for("the risk", [&] { return pages.metric("log_at_risk") == 1; });
  EXPECT_GT(pages.metric("log_margin_bytes"), 0);
  EXPECT_THAT(pair.home.rgsci("INFO ext"), Not(HasSubstr("is gone")));

  write_log(pair.source, 10);
  pair.source.sql("CHECKPOINT");
  wait_for("the loss", [&] { return has(pair.home.rgsci("INFO ext"), "is gone from the source"); });
  cluster.stop();
  wait_for("the failed check", [&] { return has(pair.home.rgsci("INFO ext"), "WAL Check Failed"); });
  wait_for("its age", [&] { return pages.metric("log_check_age_seconds") > 2; });
}

TEST(Health, AManagerThatCannotPurgeSaysSoUntilItCan) {
  const Pair pair;
  const HealthPages pages{pair.home, "PURGEOLDEXTRACTS ./dirdat/*\nPURGEOLDEXTRACTS ./later/*\nCHECKSECONDS 1"};
  EXPECT_THAT(pair.home.rgsci("START MGR"), HasSubstr("PURGEOLDEXTRACTS does not exist"));
  pages.wait_for_health("MANAGER cannot purge trails\n# 503");
  std::filesystem::create_directory(pair.home / "later");
  pages.wait_for_health("# 200");

  flip_bit(pair.home / "dirchk/rep.cpr", 20);
  wait_for("the metric", [&] { return pages.metric(R"(manager_failing{duty="purge")") == 1; });
  wait_for("the cause", [&] { return has(pair.home.rgsci("INFO MGR"), "rep.cpr"); });
  flip_bit(pair.home / "dirchk/rep.cpr", 20);
  pages.wait_for_health("# 200");
}

TEST(Health, AManagerWhoseGroupNeverStartsSaysSo) {
  const Pair pair;
  const ScratchFolder programs;
  for (const char* name : {"rgsci", "redogate-manager"})
    std::filesystem::copy(Path{PROGRAM_DIR} / name, programs / name);
  std::filesystem::create_symlink("/bin/false", programs / "redogate-extract");
  const HealthPages pages{pair.home, "AUTOSTART EXTRACT *"};
  Process manager{{{programs / "redogate-manager", "--home", pair.home.path()}}};
  pages.wait_for_health("MANAGER cannot start groups");
  pair.home.rgsci("START ext");
  pages.wait_for_health("# 200");
}

TEST(Health, AManagerDoesNotMissAGroupThatItLeavesStoppedOnPurpose) {
  const Pair pair;
  pair.catch_up();
  const HealthPages pages{pair.home, "AUTOSTART ER *"};
  pair.home.rgsci("STOP rep\nSTART MGR, SPARE");
  pages.wait_for_health("# 200");
  std::this_thread::sleep_for(std::chrono::seconds{6});  // More than a start may take.
  EXPECT_TRUE(pair.home.shows("rep", "STOPPED"));
  pages.wait_for_health("# 200");
}

TEST(Health, TheAlertRulesFireWhenTheyShouldAndEachHasItsRunbook) {
  run_well({{"promtool", "test", "rules", SOURCE_DIR "/tests/admin/alerts_test.yml"}});
  const std::string runbook = read_file(SOURCE_DIR "/docs/runbook/alerts.md");
  const std::string cases = read_file(SOURCE_DIR "/tests/admin/alerts_test.yml");
  std::istringstream rules{read_file(SOURCE_DIR "/config/prometheus/alerts.yml")};
  for (std::string word, name; rules >> word;) {
    if (word != "alert:" || !(rules >> name)) continue;
    EXPECT_THAT(runbook, HasSubstr("## " + name + '\n'));
    EXPECT_THAT(cases, HasSubstr(name));
  }
}

TEST(Health, TheRunbooksCommandsWorkWordForWord) {
  Cluster cluster;
  const Pair pair{"TRANLOGOPTIONS LOGRETENTION ENABLED", cluster};
  pair.home.replicat_parameters(pair.target.conninfo(), "REPERROR (DEFAULT, TRANSDISCARD)");
  pair.target.sql("ALTER TABLE ledger ADD CONSTRAINT picky CHECK (id > 1)");
  pair.source.sql(ledger_rows(1, 2));
  pair.catch_up();
  write_file(pair.home / "dirprm/mgr.prm", "CHECKSECONDS 1");
  pair.home.rgsci("START MGR\nSTOP MGR\nSTART ER *\nVIEW DISCARDS rep\nINFO EXTTRAIL *");
  pair.target.sql("ALTER TABLE ledger DROP CONSTRAINT picky");

  std::vector<std::pair<std::string, std::string>> blocks;
  std::istringstream page{read_file(SOURCE_DIR "/docs/runbook/alerts.md")};
  for (std::string fence; std::getline(page, fence);) {
    if (!fence.starts_with("```")) continue;
    std::string& text = blocks.emplace_back(fence, "").second;
    for (std::string line; std::getline(page, line) && line != "```";) text += line + '\n';
  }
  ASSERT_GT(blocks.size(), 5);
  std::ranges::stable_partition(blocks,
                                [](const auto& block) { return has(block.second, "RETRY ERROR"); });  // For VERIFY.
  for (const auto& [fence, text] : blocks) {
    std::istringstream lines{text};
    for (std::string line; std::getline(lines, line);)
      fence == "```sql" ? pair.source.sql(line) : pair.home.rgsci(line);
  }
  EXPECT_TRUE(pair.is_equal());
  EXPECT_EQ(pair.source.sql("SHOW max_slot_wal_keep_size"), "64GB");
  pair.home.rgsci("STOP ext\nUNREGISTER EXTRACT ext LOGRETENTION");
  EXPECT_EQ(pair.source.sql("SELECT count(*) FROM pg_replication_slots"), "0");
}

}  // namespace
}  // namespace redogate::test
