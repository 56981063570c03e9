// Archives, the stream, timelines and retention.
#include <gmock/gmock.h>

#include "tests/support/messages.h"
#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

const Variables kArchiving{{"archive_mode", "on"}, {"wal_keep_size", "0"}};

std::string archive_option(const Path& folder) { return "TRANLOGOPTIONS ALTARCHIVELOGDEST " + folder.string(); }

TEST(LogSources, ARecycledSegmentIsNamedAndThenReadFromACompressedArchive) {
  for (const std::string online : {"", "TRANLOGOPTIONS STREAM\n"}) {
    Cluster sources{kArchiving};
    const Pair pair{online, sources};
    pair.source.sql(ledger_rows(1, 20'000));
    ASSERT_TRUE(sources.recycle_wal());
    EXPECT_THAT(pair.home.abend_of("ext"), testing::ContainsRegex("segment [0-9A-F]{24} is missing"));
    sources.archive_current_segment();
    const std::vector<std::vector<std::string>> tools{
        {"gzip"}, {"lz4", "-q", "-m", "--rm"}, {"zstd", "-q", "--rm"}, {"true"}};
    std::size_t count = 0;
    for (const std::string& name : local_file_system().list(sources.archive())) {
      Launch compress{tools[count++ % tools.size()]};
      compress.words.push_back(sources.archive() / name);
      run_well(compress);
    }
    pair.home.extract_parameters(pair.source, online + archive_option(sources.archive()));
    pair.catch_up();
    EXPECT_TRUE(pair.is_equal());
  }
}

TEST(LogSources, ArchivesAloneServeWhileTheyAreStillBeingCopied) {
  Cluster sources{kArchiving};
  const ScratchFolder shipped;
  const Pair pair{"TRANLOGOPTIONS ARCHIVEDLOGONLY\nBR BRINTERVAL 1S\n" + archive_option(shipped.path()), sources};
  pair.source.sql(ledger_rows(1, 15'000));
  const std::string wanted = pair.source.contents();
  sources.archive_current_segment();
  sources.stop();
  const Process replicat{pair.home.daemon("rep")};
  for (const std::string& name : local_file_system().list(sources.archive())) {
    const std::string content = read_file(sources.archive() / name);
    write_file(shipped / name, content.substr(0, content.size() / 2));
    pair.home.once("ext");
    Process extract{pair.home.daemon("ext")};
    write_file(shipped / name, content);
    EXPECT_EQ(extract.end(SIGKILL).status, 128 + SIGKILL);
  }
  pair.home.once("ext");
  wait_for("the rows", [&] { return pair.target.contents() == wanted; });
}

TEST(LogSources, AnotherClustersSegmentIsRefused) {
  Cluster sources{kArchiving};
  const Pair pair{"TRANLOGOPTIONS ARCHIVEDLOGONLY\n" + archive_option(sources.archive()), sources};
  const Path segment = sources.archive() / sources.current_segment();
  sources.archive_current_segment();
  write_file(segment, read_file(pair.target.cluster->wal_folder() / pair.target.cluster->current_segment()));
  EXPECT_THAT(pair.home.abend_of("ext"), HasSubstr("another cluster"));
}

TEST(LogSources, TheStreamRidesOutARestartAndTheSlotHoldsJustWhatIsNeeded) {
  Cluster sources{{{"wal_keep_size", "0"}}};
  const Pair pair{"TRANLOGOPTIONS STREAM, LOGRETENTION ENABLED", sources};
  EXPECT_THAT(pair.home.rgsci("REGISTER EXTRACT ext LOGRETENTION"), HasSubstr("already holds"));
  pair.source.sql("BEGIN;" + ledger_rows(1, 9) + "PREPARE TRANSACTION 'old'");
  ASSERT_FALSE(sources.recycle_wal());

  Process extract{pair.home.daemon("ext")};
  pair.wait_until_captured();
  sources.restart(SIGINT);
  const std::string position = sources.admin().sql("CREATE TABLE elsewhere AS SELECT 1; SELECT pg_current_wal_lsn()");
  pair.source.sql("CHECKPOINT");
  pair.wait_until_captured();
  pair.home.rgsci("SEND ext, BR BRCHECKPOINT IMMEDIATE");
  wait_for("the slot to move", [&] {
    return pair.source.sql("SELECT restart_lsn >= '" + position + "' FROM pg_replication_slots") == "t";
  });
  extract.end(SIGKILL);
  sources.recycle_wal();
  pair.source.sql("COMMIT PREPARED 'old'");
  pair.catch_up();
  EXPECT_TRUE(pair.is_equal());

  EXPECT_THAT(pair.home.try_rgsci("DELETE ext").err, HasSubstr("UNREGISTER"));
  pair.source.sql("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");
  EXPECT_THAT(pair.home.abend_of("ext"), AllOf(HasSubstr("slot redogate_ext_"), HasSubstr("missing")));
  pair.home.rgsci("REGISTER EXTRACT ext LOGRETENTION\nUNREGISTER EXTRACT ext LOGRETENTION");
  EXPECT_TRUE(sources.recycle_wal());
  EXPECT_THAT(pair.home.abend_of("ext"), HasSubstr("REGISTER EXTRACT ext LOGRETENTION"));
}

TEST(LogSources, TheStreamGoesOnAfterASegmentSwitch) {
  const Pair pair{"TRANLOGOPTIONS STREAM"};
  pair.home.rgsci("START *");
  for (int id = 1; id <= 3; ++id) {
    pair.source.sql(ledger_rows(id, id));
    pair.wait_until_equal();
    pair.source.sql("SELECT pg_switch_wal(), pg_sleep(0.1)");
  }
  EXPECT_EQ(pair.target.sql("SELECT count(*) FROM ledger"), "3");
}

TEST(LogSources, ALoweredSettingIsAnAbendThatNamesIt) {
  for (const auto& [name, lowered] : {std::pair{"wal_level", "replica"}, {"full_page_writes", "off"}}) {
    Cluster sources;
    const Pair pair{"", sources};
    pair.source.sql(ledger_rows(1, 3));
    sources.configure({{name, lowered}});
    sources.restart(SIGINT);
    pair.source.sql(ledger_rows(4, 6));
    EXPECT_THAT(pair.home.abend_of("ext"), HasSubstr(name));
    pair.home.once("rep");
    EXPECT_EQ(pair.target.sql("SELECT count(*) FROM ledger WHERE id <= 3"), "3");
  }
}

class FailoverOfLogSources : public testing::TestWithParam<std::string> {
 protected:
  void wait_for_standby() {
    const std::string end = pair.source.sql("SELECT pg_current_wal_flush_lsn()");
    wait_for("the standby", [&] { return promoted.sql("SELECT pg_last_wal_replay_lsn() >= '" + end + "'") == "t"; });
  }
  void fail_over() {
    primary.stop();
    promoted.sql("SELECT pg_promote()");
    pair.home.extract_parameters(promoted, GetParam());
  }
  // The old primary goes on alone for a while, and the extract reads that.
  void diverge(const std::vector<std::string>& statements) {
    wait_for_standby();
    standby.stop(SIGINT);
    for (const std::string& statement : statements) pair.source.sql(statement);
    pair.catch_up();
    primary.stop();
    standby.start();
    fail_over();
  }

  Cluster primary;
  Pair pair{GetParam(), primary};
  Cluster standby{{}, &primary};
  Database promoted{&standby, pair.source.name};
};

TEST_P(FailoverOfLogSources, TheExtractGoesOnAtThePromotedStandby) {
  pair.source.sql("BEGIN;" + ledger_rows(1, 9) + "PREPARE TRANSACTION 'across'");
  pair.catch_up();
  pair.source.sql(ledger_rows(10, 19));
  wait_for_standby();
  fail_over();
  promoted.sql("COMMIT PREPARED 'across'");
  promoted.sql(ledger_rows(20, 29));
  EXPECT_THAT(pair.home.once("ext"), HasSubstr("timeline 2"));
  promoted.sql("DELETE FROM ledger WHERE id % 3 = 0");
  pair.home.once("ext");
  pair.home.once("rep");
  EXPECT_EQ(pair.target.contents(), promoted.contents());
}

TEST_P(FailoverOfLogSources, LogThatTheStandbyNeverHadIsHarmlessIfNothingOfItWasCaptured) {
  pair.source.sql(ledger_rows(1, 9));
  pair.source.sql("BEGIN;" + ledger_rows(-9, -1) + "PREPARE TRANSACTION 'before'");
  diverge({"ROLLBACK PREPARED 'before'", "CREATE SCHEMA side; CREATE TABLE side.t (id int)",
           "BEGIN;" + ledger_rows(10, 19) + "PREPARE TRANSACTION 'after'", "CHECKPOINT"});
  promoted.sql("COMMIT PREPARED 'before'");
  promoted.sql(ledger_rows(10, 29));
  pair.home.once("ext");
  pair.home.once("rep");
  EXPECT_EQ(pair.target.contents(), promoted.contents());
}

TEST_P(FailoverOfLogSources, ABrCheckpointFromAfterTheForkIsTakenBackToIt) {
  pair.source.sql("BEGIN;" + ledger_rows(1, 9) + "PREPARE TRANSACTION 'old'");
  diverge({"CREATE TEMP TABLE mine (id int)", "CREATE SCHEMA side; CREATE TABLE side.t (id int)"});
  promoted.sql("COMMIT PREPARED 'old'");
  promoted.sql("CHECKPOINT");
  promoted.sql("ALTER TABLE ledger SET (fillfactor = 50);" + ledger_rows(10, 19));
  EXPECT_THAT(pair.home.once("ext"),
              AllOf(has_message(Code::kTimeline, "going back"), testing::Not(HasSubstr("normal recovery"))));
  pair.home.once("rep");
  EXPECT_EQ(pair.target.contents(), promoted.contents());
}

TEST_P(FailoverOfLogSources, TransactionsThatTheStandbyNeverHadAreListed) {
  diverge({ledger_rows(1, 9)});
  EXPECT_THAT(pair.home.abend_of("ext"), AllOf(has_message(Code::kTimeline, "1 transaction"), HasSubstr("xid ")));
}

INSTANTIATE_TEST_SUITE_P(Each, FailoverOfLogSources, testing::Values("", "TRANLOGOPTIONS STREAM"));

}  // namespace
}  // namespace redogate::test
