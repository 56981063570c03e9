// The steps that the fast path makes of a batch.
#include "replicat/apply/planner.h"

#include <gmock/gmock.h>

#include <numeric>

#include "tests/replicat/made_up_batch.h"

namespace redogate::replicat {
namespace {

using ::testing::ElementsAre;

class PlannedSteps : public ::testing::Test {
 protected:
  bool plan() {
    Items items(batch_.size());
    std::iota(items.begin(), items.end(), 0U);
    return planner_.plan(batch_, items, plan_);
  }

  // Each as "t update 1:1ab 2:2cd", with a row's key before the colon and what is written behind it.
  std::vector<std::string> steps() {
    EXPECT_TRUE(plan());
    const std::map<Action, std::string> verbs{{Action::kInsert, "insert"},
                                              {Action::kUpdate, "update"},
                                              {Action::kDelete, "delete"},
                                              {Action::kExpectAbsent, "expect absent"},
                                              {Action::kExpectValid, "test"}};
    std::vector<std::string> texts;
    for (const Step& step : plan_.steps) {
      std::string& text = texts.emplace_back(step.table->name.table + ' ' + verbs.at(step.action));
      for (const Row& row : step.rows) {
        text += ' ' + spelling_of(row.locator).substr(0, 1);
        if (!step.columns.empty()) text += ':' + spelling_of(row.values);
      }
    }
    return texts;
  }

  MadeUpTable t_{"t", 1};
  MadeUpTable u_{"u", 2};
  Batch batch_;
  Planner planner_;
  Plan plan_;
};

TEST_F(PlannedSteps, ChangesToDifferentRowsMakeOneStepForEachTableAndAction) {
  t_.insert(batch_, "9aa");
  t_.update(batch_, "5bb");
  u_.insert(batch_, "1cc");
  t_.remove(batch_, "3");
  t_.update(batch_, "4dd");
  t_.insert(batch_, "8ee");
  EXPECT_THAT(steps(), ElementsAre("t delete 3", "t update 4:4dd 5:5bb", "t insert 9:9aa 8:8ee", "u insert 1:1cc"));
  EXPECT_EQ(plan_.steps.at(1).columns, (Columns{1, 2}));
  EXPECT_EQ(plan_.steps.at(2).columns, (Columns{0, 1, 2}));
}

TEST_F(PlannedSteps, AnInsertAndItsUpdatesFoldIntoOneInsertThatKeepsUnchangedValues) {
  t_.insert(batch_, "1ab");
  t_.update(batch_, "1c?");
  t_.update(batch_, "1-?");
  EXPECT_THAT(steps(), ElementsAre("t insert 1:1-b"));
}

TEST_F(PlannedSteps, AFoldedChangeStillExpectsWhatItsFirstChangeDid) {
  t_.insert(batch_, "1aa");
  t_.remove(batch_, "1");
  t_.update(batch_, "2bb");
  t_.remove(batch_, "2");
  EXPECT_THAT(steps(), ElementsAre("t delete 2", "t expect absent 1"));
}

TEST_F(PlannedSteps, ChangesThatCollideAreNotFoldedAway) {
  t_.insert(batch_, "1aa");
  t_.insert(batch_, "1bb");
  t_.remove(batch_, "2");
  t_.update(batch_, "2cc");
  EXPECT_THAT(steps(), ElementsAre("t delete 2", "t insert 1:1aa", "t update 2:2cc", "t insert 1:1bb"));
}

TEST_F(PlannedSteps, AChangeOfKeyIsOrderedAgainstTheChangesOfBothKeys) {
  t_.remove(batch_, "2");
  t_.update(batch_, "2aa", "1");
  t_.insert(batch_, "1bb");
  t_.update(batch_, "2cc");
  EXPECT_THAT(steps(), ElementsAre("t delete 2", "t update 1:2aa", "t update 2:2cc", "t insert 1:1bb"));
  EXPECT_EQ(plan_.steps.at(1).columns, (Columns{0, 1, 2}));
}

TEST_F(PlannedSteps, AnUpdateWritesOnlyTheValuesThatItHas) {
  t_.update(batch_, "1ab");
  t_.update(batch_, "2c?");
  EXPECT_THAT(steps(), ElementsAre("t update 1:1ab", "t update 2:2c?"));
  EXPECT_EQ(plan_.steps.at(1).columns, Columns{1});
}

TEST_F(PlannedSteps, ATableThatMayOnlyBeReorderedGetsEachStateOfARow) {
  t_.target().reorder_policy = ReorderPolicy::kReorder;
  t_.update(batch_, "2aa");
  t_.update(batch_, "2bb");
  t_.update(batch_, "1cc");
  EXPECT_THAT(steps(), ElementsAre("t update 1:1cc 2:2aa", "t update 2:2bb"));
}

TEST_F(PlannedSteps, ATableThatKeepsItsOrderBeginsAStepWhereARowComesBack) {
  t_.target().reorder_policy = ReorderPolicy::kKeepOrder;
  t_.update(batch_, "2aa");
  t_.update(batch_, "1bb");
  t_.update(batch_, "2cc");
  t_.remove(batch_, "3");
  EXPECT_THAT(steps(), ElementsAre("t update 2:2aa 1:1bb", "t update 2:2cc", "t delete 3"));
}

TEST_F(PlannedSteps, ASkippedStateIsTestedIfItDiffersWhereTheTargetChecks) {
  t_.target().tested = {1};
  t_.update(batch_, "1aa");
  t_.update(batch_, "1ab");
  t_.update(batch_, "1?c");
  t_.update(batch_, "1bd");
  t_.insert(batch_, "2xx");
  t_.remove(batch_, "2");
  EXPECT_THAT(steps(), ElementsAre("t test 1:1ac 2:2xx", "t expect absent 2", "t update 1:1bd"));
}

TEST_F(PlannedSteps, RowsThatMayHandOnAUniqueValueKeepOnlyTheOrderOfTheirUpdates) {
  t_.target().in_other_unique = {1};
  t_.insert(batch_, "9qa");
  t_.update(batch_, "2ta");
  t_.update(batch_, "1ba");
  t_.update(batch_, "9rb");
  t_.update(batch_, "1bb");
  t_.update(batch_, "2aa");
  t_.remove(batch_, "3");
  EXPECT_THAT(steps(), ElementsAre("t delete 3", "t update 2:2ta 1:1bb", "t update 2:2aa", "t insert 9:9rb"));
}

TEST_F(PlannedSteps, PartitionsAreFoldedEachByItself) {
  u_.target().storage = t_.target().storage;
  t_.target().partition = 11;
  u_.target().partition = 12;
  for (const char* row : {"1aa", "2bb"}) {
    t_.insert(batch_, row);
    u_.insert(batch_, row);
  }
  EXPECT_THAT(steps(), ElementsAre("t insert 1:1aa 2:2bb", "u insert 1:1aa 2:2bb"));
  u_.target().partition = 0;
  EXPECT_EQ(steps().size(), 4);
}

TEST_F(PlannedSteps, NothingMovesPastAChangeThatFiresATrigger) {
  u_.target().reorder_policy = ReorderPolicy::kKeepAllOrder;
  t_.insert(batch_, "1aa");
  u_.insert(batch_, "7xx");
  t_.update(batch_, "1bb");
  EXPECT_THAT(steps(), ElementsAre("t insert 1:1aa", "u insert 7:7xx", "t update 1:1bb"));
  EXPECT_TRUE(plan_.steps.at(1).one_by_one);
}

TEST_F(PlannedSteps, TwoSourcesOfTheSameRowsKeepTheirOrder) {
  u_.target().storage = t_.target().storage;
  t_.insert(batch_, "1aa");
  u_.remove(batch_, "1");
  t_.insert(batch_, "1bb");
  EXPECT_THAT(steps(), ElementsAre("t insert 1:1aa", "u delete 1", "t insert 1:1bb"));
}

TEST_F(PlannedSteps, ThereIsNoPlanForAnUpdateWhoseRowTheLogDoesNotName) {
  t_.definition.old_row = OldRow::kNotLogged;
  t_.insert(batch_, "1aa");
  EXPECT_TRUE(plan());
  t_.update(batch_, "1bb");
  EXPECT_FALSE(plan());
}

}  // namespace
}  // namespace redogate::replicat
