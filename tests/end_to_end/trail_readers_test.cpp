// Purging a trail that groups of other homes read.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/messages.h"
#include "tests/support/trail_files.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
namespace fs = std::filesystem;

class TrailReaders : public testing::Test {
 protected:
  TrailReaders() {
    write_file(near.home / "dirprm/mgr.prm", "PURGEOLDEXTRACTS ./dirdat/*");
    far.replicat_parameters("sqlite:replica.db", "", "MAP public.*, TARGET *;");
  }

  void add_far_replicat() const { far.rgsci("ADD REPLICAT rep, EXTTRAIL " + (near.home / "dirdat/aa").string()); }
  void write_files() const {
    near.source.sql(ledger_rows(1, 15'000));
    near.catch_up();
  }
  bool purge_takes_first_file() const {
    near.home.rgsci("START MGR\nSTOP MGR");
    return !fs::exists(near.home / "dirdat/aa000000000");
  }
  Path far_record() const {
    for (const Path& record : list_reader_records(local_file_system(), near.home / "dirdat/aa")) {
      if (has(read_file(record), far.path().string())) return record;
    }
    throw std::runtime_error{"the other home has no record"};
  }

  Pair near;
  TestHome far;
};

TEST_F(TrailReaders, AHomeThatOnlyReadsATrailListsItsReaders) {
  add_far_replicat();
  EXPECT_THAT(far.rgsci("INFO EXTTRAIL *"), AllOf(HasSubstr("dirdat/aa"), HasSubstr(far.path().string())));
  EXPECT_THAT(far.try_rgsci("INFO EXTTRAIL ./dirdat/zz").err, has_message(Code::kCommand, "./dirdat/zz"));
}

TEST_F(TrailReaders, AReplicatWhoseTrailHasNotComeYetPointsToThePumpAndShowsItsCode) {
  far.rgsci("ADD REPLICAT rep, EXTTRAIL ./dirdat/ra");
  EXPECT_THAT(far.abend_of("rep"), has_message(Code::kTrailMissing, "pump"));
  EXPECT_THAT(far.rgsci("INFO rep"), has_message(Code::kTrailMissing, "dirdat/ra"));
}

TEST_F(TrailReaders, AReplicatBehindALinkHoldsTheFilesUntilItHasReadThem) {
  fs::create_symlink(near.home / "dirdat", far / "link");
  far.rgsci("ADD REPLICAT rep, EXTTRAIL link/aa");
  write_files();
  EXPECT_FALSE(purge_takes_first_file());
  EXPECT_THAT(near.home.rgsci("INFO EXTTRAIL *"), HasSubstr(far.path().string()));
  far.once("rep");
  EXPECT_TRUE(purge_takes_first_file());
}

TEST_F(TrailReaders, APumpWithARelativePathHoldsTheFilesUntilItIsDeleted) {
  far.rgsci("ADD EXTRACT pump, EXTTRAILSOURCE " + fs::relative(near.home / "dirdat/aa", far.path()).string());
  write_files();
  EXPECT_FALSE(purge_takes_first_file());
  far.rgsci("DELETE pump");
  EXPECT_TRUE(purge_takes_first_file());
}

TEST_F(TrailReaders, OneWithNoRecordGetsItAtItsNextStart) {
  add_far_replicat();
  fs::remove(far_record());
  fs::remove(far / "dirchk/rep.reader");
  far.once("rep");
  write_files();
  EXPECT_FALSE(purge_takes_first_file());
  far.rgsci("DELETE rep");
  EXPECT_TRUE(purge_takes_first_file());
}

TEST_F(TrailReaders, OneOutOfReachIsNamedAndCanBeForgotten) {
  add_far_replicat();
  write_files();
  const std::string forget = "UNREGISTER READER " + far_record().string();
  EXPECT_THAT(near.home.try_rgsci(forget).err, HasSubstr("DELETE rep"));
  EXPECT_NE(near.home.try_rgsci("UNREGISTER READER dirdat/aa000000000").status, 0);
  fs::rename(far / "dirchk", far / "away");
  EXPECT_FALSE(purge_takes_first_file());
  EXPECT_THAT(read_file(near.home / "ggserr.log"), AllOf(HasSubstr("RG-1210"), HasSubstr(far.path().string())));
  near.home.rgsci(forget);
  EXPECT_TRUE(purge_takes_first_file());
}

TEST_F(TrailReaders, OneThatCannotRecordItselfIsRefused) {
  fs::create_symlink("nowhere", far / "link");
  const Outcome refused = far.try_rgsci("ADD REPLICAT rep, EXTTRAIL link/aa");
  EXPECT_THAT(refused.err, AllOf(HasSubstr("RG-1210"), HasSubstr("link/aa")));
  EXPECT_FALSE(fs::exists(far / "dirchk/rep.cpr"));
}

TEST_F(TrailReaders, AFolderThatMovesOutOfItsHomeIsStillPurged) {
  fs::rename(near.home / "dirdat", far / "moved");
  fs::create_symlink(far / "moved", near.home / "dirdat");
  write_files();
  EXPECT_TRUE(purge_takes_first_file());
}

}  // namespace
}  // namespace redogate::test
