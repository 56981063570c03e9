// Which changes of a parallel job wait for which earlier jobs.
#include "replicat/parallel/dependencies.h"

#include <gmock/gmock.h>

#include <deque>

#include "tests/replicat/made_up_batch.h"

namespace redogate::replicat {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class JobDependencies : public ::testing::Test {
 protected:
  JobDependencies() { jobs_.emplace_back().number = 1; }

  Batch& batch() { return jobs_.back().batch; }

  // Adds the job that batch() has filled, and begins the next. It stays open until it is taken from `pending_`.
  const Job& submit() {
    Job& job = jobs_.back();
    pending_.insert(job.number);
    dependencies_.add(job, pending_, early_, late_);
    jobs_.emplace_back().number = job.number + 1;
    return job;
  }

  MadeUpTable t_{"t", 1};
  MadeUpTable u_{"u", 2};
  std::deque<Job> jobs_;
  std::set<JobNumber> pending_;
  Dependencies dependencies_;
  Items early_;
  Items late_;
};

TEST_F(JobDependencies, OnlyTheChangesToARowOfAnOpenJobWait) {
  t_.insert(batch(), "1aa");
  submit();
  t_.insert(batch(), "2aa");
  t_.update(batch(), "1bb");
  u_.insert(batch(), "1aa");
  t_.remove(batch(), "1");
  EXPECT_THAT(submit().needs, ElementsAre(1U));
  EXPECT_THAT(early_, ElementsAre(0U, 2U));
  EXPECT_THAT(late_, ElementsAre(1U, 3U));
}

TEST_F(JobDependencies, AJobWaitsForTheLatestToChangeItsRowAndNotForOneThatHasCommitted) {
  t_.update(batch(), "1aa");
  submit();
  t_.update(batch(), "1bb");
  submit();
  t_.update(batch(), "1cc");
  EXPECT_THAT(submit().needs, ElementsAre(2U));
  pending_.clear();
  t_.update(batch(), "1dd");
  EXPECT_THAT(submit().needs, IsEmpty());
  EXPECT_THAT(late_, IsEmpty());
}

TEST_F(JobDependencies, AChangeOfKeyWaitsForBothKeysAndHoldsBackWhatFollowsIt) {
  t_.insert(batch(), "1aa");
  submit();
  t_.remove(batch(), "2");
  submit();
  t_.update(batch(), "2aa", "1");
  EXPECT_THAT(submit().needs, ElementsAre(1U, 2U));

  t_.update(batch(), "2aa", "7");
  t_.insert(batch(), "7bb");
  EXPECT_THAT(submit().needs, ElementsAre(3U));
  EXPECT_THAT(late_, ElementsAre(0U, 1U));
}

TEST_F(JobDependencies, RowsCompeteForAnotherUniqueValueUnlessItIsNull) {
  t_.target().unique.push_back({.id = 2, .columns = {1}});
  t_.insert(batch(), "1xa");
  t_.insert(batch(), "2-a");
  submit();
  t_.insert(batch(), "3-a");
  t_.insert(batch(), "4xa");
  EXPECT_THAT(submit().needs, ElementsAre(1U));
  EXPECT_THAT(late_, ElementsAre(1U));
}

TEST_F(JobDependencies, AChangeWhoseUniqueValueIsUnknownClaimsTheWholeTable) {
  t_.target().unique.push_back({.id = 2, .columns = {1}});
  t_.insert(batch(), "1xa");
  submit();
  t_.update(batch(), "2?a");
  EXPECT_THAT(submit().needs, ElementsAre(1U));
  t_.insert(batch(), "3ya");
  EXPECT_THAT(submit().needs, ElementsAre(2U));
}

TEST_F(JobDependencies, WithoutAUniqueKeyInsertsGoSideBySideAndADeleteWaitsForThemAll) {
  t_.target().key_is_unique = false;
  t_.target().unique.clear();
  t_.insert(batch(), "1aa");
  submit();
  t_.insert(batch(), "1aa");
  EXPECT_THAT(submit().needs, IsEmpty());
  t_.remove(batch(), "9");
  EXPECT_THAT(submit().needs, ElementsAre(1U, 2U));
}

TEST_F(JobDependencies, InATableThatKeepsItsOrderAllAfterAWaitingChangeWaitToo) {
  t_.target().reorder_policy = ReorderPolicy::kKeepOrder;
  t_.insert(batch(), "1aa");
  submit();
  t_.insert(batch(), "2aa");
  t_.update(batch(), "1bb");
  t_.insert(batch(), "3aa");
  submit();
  EXPECT_THAT(early_, ElementsAre(0U));
  EXPECT_THAT(late_, ElementsAre(1U, 2U));
}

TEST_F(JobDependencies, TwoDefinitionsWithDifferentKeysNeverGoSideBySide) {
  u_.target().storage = t_.target().storage;
  u_.target().unique = {{.id = 2, .columns = {1}}};
  t_.insert(batch(), "1aa");
  submit();
  u_.insert(batch(), "2bb");
  EXPECT_THAT(submit().needs, ElementsAre(1U));
}

TEST_F(JobDependencies, AForeignKeyOrdersOnlyTheCommits) {
  u_.target().related = {t_.target().storage};
  t_.insert(batch(), "1aa");
  submit();
  u_.insert(batch(), "5aa");
  const Job& job = submit();
  EXPECT_THAT(job.follows, ElementsAre(1U));
  EXPECT_THAT(job.needs, IsEmpty());
  EXPECT_THAT(early_, ElementsAre(0U));
}

}  // namespace
}  // namespace redogate::replicat
