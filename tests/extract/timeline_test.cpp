// History files, as PostgreSQL reads them.
#include "extract/sources/postgres_wal/log/timeline.h"

#include <gtest/gtest.h>

#include "common/base/error.h"

namespace redogate::extract {
namespace {

TEST(HistoryFiles, ASwitchPointThatGoesBackTakesThePlaceOfTheLaterOne) {
  const auto history = TimelineHistory::parse(5, "1\t0/500\tlate\n\n2\t0/300\tearly\n3\t0/700\tno target\n", "file");
  EXPECT_EQ(history.timeline_at(Lsn{0x2FF}), 1U);
  EXPECT_EQ(history.timeline_at(Lsn{0x300}), 3U);
  EXPECT_EQ(history.timeline_at(Lsn{0x700}), 5U);
  EXPECT_EQ(history.end_of(1), Lsn{0x300});
  EXPECT_EQ(history.end_of(4), std::nullopt);
}

TEST(HistoryFiles, AllThatTheServerTakesIsTaken) {
  for (const char* content : {"1\t1/A0", "  # note\r\n\r\n 1 1/a0 reason\r\n", "1\t00000001/000000A0\tx\n",
                              "+1\t0x1/0xA0\n", "1\t1/A0-and-more\n", "0\t0/0\n1\t1/A0\n"}) {
    EXPECT_EQ(TimelineHistory::parse(2, content, "file").end_of(1), Lsn{0x1'0000'00A0}) << content;
  }
  EXPECT_EQ(TimelineHistory::parse(2, "# no parents\n", "file").timeline_at(Lsn{1}), 2U);
}

TEST(HistoryFiles, WhatTheServerRefusesIsRefused) {
  for (const char* content : {"x\t0/1\n", "1\t0\n", "2\t0/1\n1\t0/2\n", "1\t0/1\n1\t0/2\n", "3\t0/1\n"})
    EXPECT_THROW(TimelineHistory::parse(3, content, "file"), Error) << content;
}

}  // namespace
}  // namespace redogate::extract
