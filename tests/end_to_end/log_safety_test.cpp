// Log that would be lost, or that is not the source's for good.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string kAdd = "ADD EXTRACT ext, TRANLOG, BEGIN NOW";
const std::string kSlots = "SELECT count(*) FROM pg_replication_slots";

TEST(KeptLog, AServerThatKeepsNoneNeedsAChoice) {
  Cluster sources{{{"wal_keep_size", "0"}, {"archive_mode", "on"}, {"archive_command", "/bin/true"}}};
  const Database source = sources.create(kLedger);
  const TestHome home;
  home.extract_parameters(source);
  EXPECT_THAT(home.try_rgsci(kAdd).err,
              AllOf(HasSubstr("RG-1101"), HasSubstr("LOGRETENTION ENABLED"), HasSubstr("LOGRETENTION DISABLED")));
  home.add_extract(source, "TRANLOGOPTIONS LOGRETENTION DISABLED");
  home.extract_parameters(source);
  home.once("ext");
  home.rgsci("ALTER ext, BEGIN NOW");
  EXPECT_EQ(source.sql(kSlots), "0");
}

TEST(KeptLog, ARefusedExtractLeavesNoSlot) {
  const Database source = Cluster::shared_source().create(kOddType + "CREATE TABLE unfit (v odd)");
  const TestHome home;
  home.extract_parameters(source, "TRANLOGOPTIONS LOGRETENTION ENABLED");
  EXPECT_THAT(home.try_rgsci(kAdd).err, HasSubstr("public.unfit"));
  EXPECT_EQ(source.sql(kSlots), "0");
}

TEST(KeptLog, IsHeldFromTheStartAlsoInTheMiddleOfACheckpoint) {
  Cluster sources{{{"wal_keep_size", "0"}, {"checkpoint_timeout", "1h"}}};
  const Pair pair{"TRANLOGOPTIONS LOGRETENTION ENABLED", sources};
  pair.source.sql(ledger_rows(1, 9));
  ASSERT_FALSE(sources.recycle_wal());
  pair.catch_up();
  EXPECT_TRUE(pair.is_equal());

  pair.source.sql("CREATE SCHEMA other; CREATE TABLE other.filler AS SELECT generate_series(1, 50000)");
  pair.home.once("ext");
  const ScratchFolder backup;
  const Process spread{
      {{sources.program("pg_basebackup"), "-d", pair.source.conninfo(), "-X", "none", "-D", backup / "data"}}};
  wait_for("the checkpoint", [&] {
    return pair.source.sql("SELECT wait_event FROM pg_stat_activity WHERE backend_type = 'checkpointer'") ==
           "CheckpointWriteDelay";
  });
  pair.home.rgsci("ALTER ext, BEGIN NOW");
  pair.source.sql(ledger_rows(10, 19));
  sources.recycle_wal();
  pair.catch_up();
  EXPECT_TRUE(pair.is_equal());
}

// An extract that reads only the archive, into which a copy of the source archives too once it is promoted.
class ArchivedTimelines : public testing::Test {
 protected:
  ArchivedTimelines() {
    pair.source.sql(ledger_rows(1, 10));
    sources.archive_current_segment();
    pair.catch_up();
    copy.emplace(Variables{{"archive_command", sources.admin().sql("SHOW archive_command")}}, &sources);
    on_copy().sql("SELECT pg_promote()");
    on_copy().sql("DELETE FROM ledger WHERE id <= 5");
  }

  Database on_copy() { return {&*copy, pair.source.name}; }
  void write_to_source() {
    pair.source.sql(ledger_rows(11, 20));
    sources.archive_current_segment();
  }
  std::string rows_after_run() const {
    pair.home.once("ext");
    pair.home.once("rep");
    return pair.target.sql("SELECT min(id), max(id) FROM ledger");
  }

  Cluster sources{{{"archive_mode", "on"}}};
  std::string options = "TRANLOGOPTIONS ARCHIVEDLOGONLY, ALTARCHIVELOGDEST " + sources.archive().string();
  Pair pair{options, sources};
  std::optional<Cluster> copy;
};

TEST_F(ArchivedTimelines, ATestRestoreIsPassedByOnTheWordOfTheSource) {
  copy->archive_current_segment();
  write_to_source();
  EXPECT_EQ(rows_after_run(), "1|20");
  pair.home.extract_parameters(on_copy(), options);
  EXPECT_THAT(pair.home.abend_of("ext"), AllOf(HasSubstr("RG-1113"), HasSubstr("TIMELINE 2")));
}

TEST_F(ArchivedTimelines, AFailoverIsFollowedOnTheWordOfTheSource) {
  copy->archive_current_segment();
  sources.stop();
  pair.home.extract_parameters(on_copy(), options);
  EXPECT_EQ(rows_after_run(), "6|10");
  copy->stop();
  EXPECT_EQ(rows_after_run(), "6|10");
}

TEST_F(ArchivedTimelines, WithNoSourceTheOperatorChooses) {
  copy->archive_current_segment();
  sources.stop();
  EXPECT_THAT(pair.home.abend_of("ext"),
              AllOf(HasSubstr("RG-1113"), HasSubstr("ALTER EXTRACT ext, TIMELINE 2"), HasSubstr("TIMELINE 1")));
  EXPECT_THAT(pair.home.try_rgsci("ALTER EXTRACT ext, TIMELINE 3").err, HasSubstr("RG-1113"));
  pair.home.rgsci("ALTER EXTRACT ext, TIMELINE 1");
  EXPECT_EQ(rows_after_run(), "1|10");
  pair.home.rgsci("ALTER EXTRACT ext, TIMELINE 2");
  EXPECT_EQ(rows_after_run(), "6|10");
}

TEST_F(ArchivedTimelines, ABranchFromBeforeThePositionIsPassedBy) {
  copy->archive_current_segment();
  write_to_source();
  sources.stop();
  const Path history = sources.archive() / "00000002.history";
  const Path late = sources.archive() / "late";
  std::filesystem::rename(history, late);
  pair.home.once("ext");
  std::filesystem::rename(late, history);
  EXPECT_EQ(rows_after_run(), "1|20");
}

// The parameter says where the log comes from.
class LiveLog : public testing::TestWithParam<std::string> {
 protected:
  void require(const std::string& names) {
    sources.admin().sql(fmt::format("ALTER SYSTEM SET synchronous_standby_names = '{}'", names));
    sources.admin().sql("SELECT pg_reload_conf()");
    wait_for("the reload", [&] { return sources.admin().sql("SHOW synchronous_standby_names") == names; });
  }
  void commit_row(int id) const { pair.source.sql("SET synchronous_commit = local;" + ledger_rows(id, id)); }
  bool has_row(int id) const { return has(pair.home.trail(), fmt::format(R"("id":"{}")", id)); }
  void expect_held_back(int id) const {
    commit_row(id);
    wait_for("the extract to say so", [&] { return has(pair.home.rgsci("INFO ext"), "synchronous standbys"); });
    EXPECT_THAT(pair.home.rgsci("SEND ext, LOGEND"), HasSubstr("NO"));
    EXPECT_THAT(pair.home.rgsci("LAG ext"), Not(HasSubstr("At EOF")));
    EXPECT_FALSE(has_row(id));
  }
  void await_row(int id) const {
    wait_for("the row", [&] { return has_row(id) && !has(pair.home.rgsci("INFO ext"), "Waiting"); });
  }

  Cluster sources;
  Pair pair{GetParam(), sources};
};

TEST_P(LiveLog, IsCapturedOnlyAsFarAsTheSynchronousStandbysHaveIt) {
  const Process extract{pair.home.daemon("ext")};
  commit_row(1);
  await_row(1);
  require("*");
  expect_held_back(2);
  EXPECT_THAT(extract.errors_so_far(), HasSubstr("RG-1123"));
  Cluster standby{{}, &sources};
  await_row(2);
  require("ANY 2 (*)");
  expect_held_back(3);
  require("FIRST 1 (absent, walreceiver)");
  await_row(3);
  standby.stop();
  expect_held_back(4);
  require("");
  await_row(4);
}

TEST_P(LiveLog, NeedsARoleThatSeesTheSynchronousStandbys) {
  pair.source.sql("CREATE ROLE plain LOGIN REPLICATION IN ROLE pg_read_all_settings");
  write_file(pair.home / "dirprm/ext.prm",
             fmt::format("EXTRACT ext\nSOURCEDB \"{}\"\nEXTTRAIL ./dirdat/aa\n{}\nTABLE public.*;",
                         pair.source.conninfo("plain"), GetParam()));
  const Cluster standby{{}, &sources};
  require("*");
  pair.source.sql(ledger_rows(1, 1));
  const std::string grant = "GRANT pg_read_all_stats TO plain;";
  EXPECT_THAT(pair.home.abend_of("ext"), AllOf(HasSubstr("RG-1123"), HasSubstr(grant)));
  EXPECT_THAT(pair.home.try_rgsci("ALTER ext, BEGIN NOW").err, HasSubstr(grant));
  pair.source.sql(grant);
  pair.catch_up();
  EXPECT_TRUE(pair.is_equal());
}

TEST_P(LiveLog, IsNotTakenToEndWhereItsServerProcessIsFrozen) {
  const Process extract{pair.home.daemon("ext")};
  commit_row(1);
  await_row(1);
  const pid_t frozen = std::stoi(pair.source.sql(
      "SELECT pid FROM pg_stat_activity WHERE application_name LIKE 'redogate-extract%' ORDER BY backend_type DESC"));
  ASSERT_EQ(::kill(frozen, SIGSTOP), 0);
  const std::shared_ptr<void> thaw{nullptr, [&](void*) { ::kill(frozen, SIGCONT); }};
  commit_row(2);
  pair.wait_until_captured();
  EXPECT_TRUE(has_row(2));
  EXPECT_THAT(extract.errors_so_far(), AllOf(HasSubstr("RG-1012"), HasSubstr(fmt::format("process {}", frozen))));
}

INSTANTIATE_TEST_SUITE_P(Sources, LiveLog, testing::Values("", "TRANLOGOPTIONS STREAM"),
                         [](const auto& given) { return given.param.empty() ? "Files" : "Stream"; });

}  // namespace
}  // namespace redogate::test
