// A SQLite file that is replaced while a replicat has it open.
#include <gmock/gmock.h>

#include "replicat/targets/interface/target.h"
#include "replicat/targets/sqlite/sqlite_target.h"
#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

namespace fs = std::filesystem;

// The backup has one row and the checkpoint 1; the open file has two, and the second only in its log.
class ReplacedFile : public testing::Test {
 protected:
  ReplacedFile() {
    reopen();
    target->create_checkpoint();
    target->expect_sql().execute("CREATE TABLE t (note)");
    apply(1);
    target.reset();
    fs::copy_file(file, backup);
    fs::last_write_time(file, fs::last_write_time(file) - 1h);  // So that the next write shows on a coarse clock.
    reopen();
    apply(2);
  }

  void reopen() {
    target.reset();
    target = replicat::open_sqlite_file(file, {}, {"rep", "trail", {}});
  }

  void apply(std::uint64_t lsn) const {
    target->begin(target->read_checkpoint().value(), {.csn = {1, {lsn}}});
    target->expect_sql().execute("INSERT INTO t VALUES (zeroblob(20000))");
    target->commit();
  }

  std::optional<Code> complaint() const {
    try {
      target->check_connection();
      return std::nullopt;
    } catch (const Error& error) {
      return error.code();
    }
  }

  void expect_the_backup() {
    reopen();
    EXPECT_EQ(target->read_checkpoint().value().lsn.value, 1U);
    EXPECT_EQ(target->expect_sql().query("SELECT count(*) FROM t")[0][0], "1");
    EXPECT_EQ(target->expect_sql().query("PRAGMA integrity_check")[0][0], "ok");
  }

  ScratchFolder folder;
  Path file = folder / "replica.db";
  Path backup = folder / "backup.db";
  std::unique_ptr<replicat::Target> target;
};

TEST_F(ReplacedFile, OneThatIsRenamedOverAnIdleOneIsPickedUp) {
  target->make_durable();
  fs::rename(backup, file);
  EXPECT_EQ(complaint(), Code::kConnectionLost);
  expect_the_backup();
}

TEST_F(ReplacedFile, TheOldLogIsKeptFromOneThatIsRenamedOver) {
  fs::rename(backup, file);
  EXPECT_EQ(complaint(), Code::kTargetReplaced);
  expect_the_backup();
}

TEST_F(ReplacedFile, ARemovalIsRefused) {
  fs::remove(file);
  EXPECT_EQ(complaint(), Code::kTargetReplaced);
  fs::rename(backup, file);
  expect_the_backup();
}

TEST_F(ReplacedFile, OverwritingInPlaceIsRefused) {
  fs::copy_file(backup, file, fs::copy_options::overwrite_existing);
  EXPECT_EQ(complaint(), Code::kTargetReplaced);
  expect_the_backup();
}

TEST_F(ReplacedFile, ClosingDoesNotWriteTheOldLogIntoIt) {
  fs::copy_file(backup, file, fs::copy_options::overwrite_existing);
  expect_the_backup();
}

TEST_F(ReplacedFile, AnothersCheckpointIsNoReplacement) {
  for (const char* mode : {"PASSIVE", "TRUNCATE", "FULL"}) {
    replicat::open_sqlite_file(file, {}, {"other", "trail", {}})
        ->expect_sql()
        .execute(std::string{"INSERT INTO t VALUES (zeroblob(20000)); PRAGMA wal_checkpoint("} + mode + ')');
    EXPECT_EQ(complaint(), std::nullopt) << mode;
  }
}

TEST_F(ReplacedFile, ACheckpointThatHasGoneBackIsPickedUp) {
  replicat::open_sqlite_file(file, {}, {"other", "trail", {}})
      ->expect_sql()
      .execute("UPDATE redogate_checkpoint SET lsn = '0/1'");
  EXPECT_EQ(complaint(), Code::kConnectionLost);
}

}  // namespace
}  // namespace redogate::test
