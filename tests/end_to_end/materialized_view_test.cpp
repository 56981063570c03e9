#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/feed_rig.h"

namespace redogate::test {
namespace {

using testing::HasSubstr;

const std::string kViewLogMaps =
    "MAP public.sale, TARGET public.sale, MVLOG (region, units, price); MAP public.memo, TARGET public.memo, MVLOG;";

void expect_fresh(const FeedRig& rig, const std::string& view, const std::string& query) {
  const auto ordered = [&](const std::string& from) { return rig.ask("SELECT * FROM " + from + " ORDER BY 1, 2"); };
  EXPECT_EQ(ordered(view), ordered('(' + query + ") q")) << query;
}

class MaterializedViews : public testing::TestWithParam<bool> {};

TEST_P(MaterializedViews, AFastRefreshEqualsTheQueryThroughKills) {
  FeedRig rig{GetParam(), kViewLogMaps, "GROUPTRANSOPS 7"};
  const std::vector<std::string> queries{
      "SELECT region, count(*) n, COUNT(units) AS known, sum(units), avg(units) FROM sale GROUP BY region",
      "SELECT s.id % 3 k, region, sum(units * 2) FROM sale s WHERE units <> 3 OR region IS NULL GROUP BY 1, s.region",
      rig.in_postgres ? "SELECT sum(price), avg(price), count(*) FROM public.sale"
                      : "SELECT sum(CAST(price * 100 AS INTEGER)), count(*) FROM sale",
      "SELECT region, units + 1 more FROM sale WHERE units > 2", "SELECT * FROM memo WHERE note <> 'r1'"};
  rig.write_at_random(20);
  rig.catch_up();
  for (std::size_t view = 0; view < queries.size(); ++view)
    rig.home.rgsci(fmt::format("ADD MVIEW rep, v{}, AS {}", view, queries[view]));
  rig.home.rgsci("START ER *");
  int fast = 0;
  for (int round = 0; round < 10; ++round) {
    rig.write_at_random(15);
    rig.home.rgsci(fmt::format("REFRESH MVIEW rep, v{}", rig.dice() % queries.size()));  // With changes under way.
    rig.write_at_random(5);
    if (rig.dice() % 2 == 0) rig.kill_and_restart_replicat();
    rig.home.rgsci(kWait);
    for (std::size_t view = 0; view < queries.size(); ++view) {
      if (round < 9 && rig.dice() % 3 == 0) continue;
      fast += has(rig.home.rgsci(fmt::format("REFRESH MVIEW rep, v{}", view)), "fast") ? 1 : 0;
      expect_fresh(rig, fmt::format("v{}", view), queries[view]);
    }
  }
  EXPECT_GT(fast, 20);
  EXPECT_EQ(rig.ask("SELECT count(*) FROM mlog$_sale"), "0");
}

TEST_P(MaterializedViews, TheLogFollowsOraclesRules) {
  const FeedRig rig{GetParam(), kViewLogMaps};
  rig.source.sql(
      "INSERT INTO sale VALUES (1, 'a', 1); UPDATE sale SET units = 2; UPDATE sale SET id = 2; DELETE FROM sale;"
      "INSERT INTO memo VALUES (1); UPDATE memo SET note = 'x'");
  rig.catch_up();
  const std::string list =
      fmt::format("SELECT DMLTYPE$$, OLD_NEW$$, {}, id",
                  rig.in_postgres ? "upper(encode(change_vector$$, 'hex'))" : "hex(change_vector$$)");
  EXPECT_EQ(rig.ask(list + ", units FROM MLOG$_sale ORDER BY sequence$$"),
            "I|N|FE|1|1 U|U|08|1|1 U|N|08|1|2 D|O|00|1|2 I|N|FF|2|2 D|O|00|2|2");
  EXPECT_EQ(rig.ask(list + " FROM mlog$_memo WHERE snaptime$$ > '3999-12-31' AND xid$$ > 0 ORDER BY sequence$$"),
            "I|N|FE|1 U|U|04|1");
}

TEST_P(MaterializedViews, WhatTheLogDoesNotShowLeadsToACompleteRefresh) {
  const FeedRig rig{GetParam(), kViewLogMaps};
  const std::string query = "SELECT region, sum(units) FROM sale GROUP BY region";
  const std::string pair = " REPLICAT rep, FROM EXTRACT ext";
  const auto expect_complete = [&] {
    EXPECT_THAT(rig.home.rgsci("REFRESH MVIEW rep, v"), HasSubstr("completely"));
    expect_fresh(rig, "v", query);
  };
  rig.source.sql("INSERT INTO sale VALUES (1, 'a', 1)");
  rig.catch_up();
  rig.home.rgsci("ADD MVIEW rep, v, AS " + query);
  for (const char* change : {"TRUNCATE sale; INSERT INTO sale VALUES (2, 'b', 2)",
                             "ALTER TABLE sale ALTER units TYPE int USING units * 5"}) {
    rig.source.sql(change);
    rig.catch_up();
    expect_complete();
  }
  rig.ask("UPDATE sale SET units = 0");
  rig.home.rgsci("VERIFY" + pair + ", REPAIR");
  expect_complete();
  rig.source.sql("INSERT INTO sale VALUES (3, 'c', 3)");
  rig.home.rgsci("INSTANTIATE" + pair + ", TABLE public.sale, REPLACE");
  rig.source.sql("INSERT INTO sale VALUES (4, 'c', 4)");
  rig.catch_up();
  expect_complete();
  EXPECT_EQ(rig.ask("SELECT * FROM v ORDER BY 1"), "b|10 c|7");
}

TEST_P(MaterializedViews, TheReplicatRefreshesOnAnIntervalAndNamesWhoHoldsTheLog) {
  const FeedRig rig{GetParam(), kViewLogMaps};
  rig.home.once("rep");
  rig.home.rgsci(
      "ADD MVIEW rep, v, EVERY 1 SECOND, AS SELECT count(*) FROM sale\nADD MVIEW rep, idle, AS SELECT id FROM "
      "sale\nSTART ER *");
  rig.source.sql("INSERT INTO sale VALUES (1)");
  wait_for("the refresh", [&] { return rig.ask("SELECT * FROM v") == "1"; });
  wait_for("the idle one to be named", [&] { return has(rig.home.rgsci("INFO rep"), "idle, since"); });
  EXPECT_EQ(rig.ask("SELECT count(*) FROM mlog$_sale"), "1");
  rig.home.rgsci("DELETE MVIEW rep, idle");
  EXPECT_EQ(rig.ask("SELECT count(*) FROM mlog$_sale"), "0");
}

TEST_P(MaterializedViews, OneThatCannotBeRefreshedFastIsRefusedWithTheReason) {
  const FeedRig rig{GetParam(),
                    "MAP public.sale, TARGET public.sale, MVLOG (units); MAP public.memo, TARGET public.memo, MVLOG;"};
  rig.source.sql("INSERT INTO sale VALUES (1, 'a', 1)");
  rig.catch_up();
  for (const auto& [query, reason] : std::vector<std::pair<std::string, std::string>>{
           {"SELECT max(units) FROM sale", "MIN or MAX"},
           {"SELECT count(DISTINCT units) FROM sale", "DISTINCT"},
           {"SELECT sum(units) + 1 FROM sale", "one row"},
           {"SELECT units, id FROM sale GROUP BY units", rig.in_postgres ? "id is neither" : "neither"},
           {"SELECT region, count(*) FROM sale GROUP BY region", "MVLOG must list"},
           {"SELECT count(*) FROM memo", "only the key"},
           {"SELECT sum(CAST(units AS real)) FROM sale", "drift"},
           {"SELECT id FROM sale WHERE units > random()", "one row"},
           {"SELECT id, date('now') FROM sale", "one row"},
           {"SELECT id FROM sale WHERE id IN (SELECT id FROM memo)", "one row"},
           {"SELECT * FROM sale, memo", "not one table"},
           {"SELECT * FROM sale JOIN memo USING (id)", "JOIN"},
           {"SELECT * FROM sale LIMIT 1", "LIMIT"},
           {"SELECT * FROM sale; DROP TABLE sale", "second statement"},
           {"SELECT count(*) n, count(units) n FROM sale", "with AS"},
           {"SELECT count(*) FROM sale s WHERE s IS NOT NULL", "whole row"},
           {"SELECT * FROM other", "no log of"}}) {
    EXPECT_THAT(rig.home.try_rgsci("ADD MVIEW rep, v, AS " + query).err, HasSubstr(reason)) << query;
  }
  EXPECT_THAT(rig.home.rgsci("INFO MVIEW rep"), HasSubstr("no materialized view"));
  rig.home.replicat_parameters("x", "HANDLECOLLISIONS", kViewLogMaps);
  EXPECT_THAT(rig.home.try_rgsci("CHECKPARAMS rep").err, HasSubstr("MVLOG cannot go with HANDLECOLLISIONS"));
}

TEST_P(MaterializedViews, AViewTakesItsTablesNewTypes) {
  const FeedRig rig{GetParam(), kViewLogMaps};
  rig.home.once("rep");
  rig.home.rgsci("ADD MVIEW rep, v, AS SELECT id, units FROM sale");
  if (rig.in_postgres) rig.ask("GRANT SELECT (units) ON v TO PUBLIC");
  rig.source.sql("ALTER TABLE sale ALTER units TYPE text; INSERT INTO sale (id, units) VALUES (1, '007')");
  rig.catch_up();
  rig.home.rgsci("REFRESH MVIEW rep, v");
  EXPECT_EQ(rig.ask("SELECT * FROM v"), "1|007");
  if (rig.in_postgres) {
    EXPECT_EQ(rig.ask("SELECT has_column_privilege('public', 'v', 'units', 'SELECT')"), "t");
  }
}

TEST_P(MaterializedViews, NoViewPassesForFreshWhileItsLogIsNotFilled) {
  const FeedRig rig{GetParam(), kViewLogMaps};
  const std::string target = rig.in_postgres ? rig.target.conninfo() : "sqlite:replica.db";
  rig.home.once("rep");
  rig.home.rgsci("ADD MVIEW rep, v, AS SELECT count(*) FROM sale");
  rig.home.replicat_parameters(target, "", "MAP public.*, TARGET public.*;");
  rig.source.sql("INSERT INTO sale VALUES (1)");
  rig.catch_up();
  EXPECT_THAT(rig.home.rgsci("INFO MVIEW rep"), HasSubstr("stale"));
  EXPECT_THAT(rig.home.rgsci("REFRESH MVIEW rep, v"), HasSubstr("no MAP fills"));
  rig.source.sql("INSERT INTO sale VALUES (2)");
  rig.catch_up();
  rig.home.replicat_parameters(target, "", kViewLogMaps);
  rig.source.sql("INSERT INTO sale VALUES (3)");
  rig.catch_up();
  rig.home.rgsci("REFRESH MVIEW rep, v");
  EXPECT_EQ(rig.ask("SELECT * FROM v"), "3");
  rig.ask("ALTER TABLE sale RENAME TO sold");
  EXPECT_THAT(rig.home.try_rgsci("REFRESH MVIEW rep, v").err, HasSubstr("dropped or renamed"));
}

INSTANTIATE_TEST_SUITE_P(Each, MaterializedViews, testing::Bool(),
                         [](const auto& run) { return run.param ? "Postgres" : "Sqlite"; });

TEST(SqliteMaterializedViews, ASumOfFractionsIsRefusedBeforeTheFirstComes) {
  const FeedRig rig{false, kViewLogMaps};
  rig.home.once("rep");
  EXPECT_THAT(rig.home.try_rgsci("ADD MVIEW rep, v, AS SELECT sum(price) FROM sale").err, HasSubstr("drift"));
}

TEST(PostgresMaterializedViews, ASumRecoversFromNotANumber) {
  const FeedRig rig{true, kViewLogMaps};
  rig.home.once("rep");
  rig.home.rgsci("ADD MVIEW rep, v, AS SELECT sum(price) FROM sale");
  for (const auto& [change, sum] : {std::pair{"INSERT INTO sale (id, price) VALUES (1, 'NaN'), (2, 2)", "NaN"},
                                    {"DELETE FROM sale WHERE id = 1", "2.00"}}) {
    rig.source.sql(change);
    rig.catch_up();
    rig.home.rgsci("REFRESH MVIEW rep, v");
    EXPECT_EQ(rig.ask("TABLE v"), sum);
  }
}

}  // namespace
}  // namespace redogate::test
