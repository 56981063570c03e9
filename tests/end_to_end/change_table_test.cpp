#include <fmt/core.h>
#include <gmock/gmock.h>

#include <regex>

#include "tests/support/feed_rig.h"
#include "tests/support/messages.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string kChangeTableMaps =
    "MAP public.sale, TARGET public.sale_ct, CHANGETABLE (BOTH); MAP public.memo, TARGET public.memo_ct, CHANGETABLE "
    "(NEW);";
const std::string kInOrder = " ORDER BY cscn$, rsid$, operation$ DESC";

std::string subscribe(const std::string& name) {
  return fmt::format(
      "ADD SUBSCRIPTION rep, {0}, TABLE public.sale_ct, TABLE public.memo_ct (id)\nACTIVATE SUBSCRIPTION rep, {0}\n",
      name);
}

// "xid:operation:id " for each row of the trail, as a subscriber is to see them.
std::string changes_in(const std::string& trail) {
  static const std::regex row_pattern{R"re("op":"(INSERT|UPDATE|DELETE|TRUNCATE)".*"table":"(\w+)".*"xid":(\d+))re"};
  static const std::regex id_pattern{R"re("id":"(\d+)")re"};
  std::string all;
  std::istringstream lines{trail};
  for (std::string line; std::getline(lines, line);) {
    std::smatch row;
    if (!std::regex_search(line, row, row_pattern)) continue;
    std::vector<std::string> ids{std::sregex_token_iterator{line.begin(), line.end(), id_pattern, 1}, {}};
    if (row[1] == "UPDATE" && row[2] == "sale") all += fmt::format("{}:UO:{} ", row.str(3), ids.front());
    all += fmt::format("{}:{}:{} ", row.str(3), row[1] == "UPDATE" ? "UN" : row.str(1).substr(0, 1),
                       ids.empty() ? "-1" : ids.back());
  }
  return all;
}

class ChangeTables : public testing::TestWithParam<bool> {};

TEST_P(ChangeTables, TwoSubscribersAtDifferentPacesSeeEachChangeOnceThroughKills) {
  FeedRig rig{GetParam(), kChangeTableMaps, "GROUPTRANSOPS 7"};
  rig.home.once("rep");
  rig.home.rgsci(subscribe("quick") + subscribe("slow") + "START ER *");
  std::map<std::string, std::string> seen;
  const auto consume = [&](const std::string& name) {
    const std::string read = fmt::format(
        "SELECT xid$ || ':' || operation$ || ':' || coalesce(id, -1) FROM (SELECT cscn$, rsid$, operation$, xid$, id "
        "FROM {0}_sale_ct "
        "UNION ALL SELECT cscn$, rsid$, operation$, xid$, id FROM {0}_memo_ct) w {1}",
        name, kInOrder);
    rig.home.rgsci("EXTEND WINDOW rep, " + name);
    const std::string window = rig.ask(read);
    rig.write_at_random(3);
    EXPECT_EQ(rig.ask(read), window) << "it is stable";
    const std::string last = seen[name].substr(seen[name].rfind(' ', seen[name].size() - 2) + 1);
    if (!last.empty()) {
      EXPECT_FALSE(window.starts_with(last.substr(0, last.find(':') + 1))) << "a transaction is split";
    }
    if (!window.empty()) seen[name] += window + ' ';
    rig.home.rgsci("PURGE WINDOW rep, " + name);
  };
  for (int round = 1; round <= 12; ++round) {
    rig.write_at_random(30);
    if (rig.dice() % 2 == 0) rig.kill_and_restart_replicat();
    consume("quick");
    if (round % 5 == 0) consume("slow");
  }
  rig.home.rgsci(kWait);
  const std::string expected = changes_in(rig.home.trail());
  ASSERT_GT(expected.size(), 5000U);
  consume("quick");
  wait_for("the slow one to be named", [&] { return has(rig.home.rgsci("INFO rep"), "subscription slow, since"); });
  rig.home.rgsci(kWait + "\nSTOP rep");
  const std::string later = changes_in(rig.home.trail());
  consume("slow");
  EXPECT_EQ(seen["quick"], expected);
  EXPECT_EQ(seen["slow"], later);
  consume("quick");
  EXPECT_EQ(rig.ask("SELECT count(*) FROM sale_ct"), "0");
}

TEST_P(ChangeTables, RowsHaveTheirControlColumnsAndFollowTheSource) {
  const FeedRig rig{
      GetParam(),
      kChangeTableMaps + "MAP public.sale, TARGET public.old_ct, CHANGETABLE (OLD), COLS (units), WHERE (units > 1);"};
  rig.source.sql(
      "INSERT INTO sale VALUES (1, 'a', 1); UPDATE sale SET units = 2; UPDATE sale SET units = 3; INSERT INTO memo "
      "VALUES (1); UPDATE memo SET id = 2");
  rig.catch_up();
  rig.home.rgsci(subscribe("s"));
  rig.source.sql(
      "ALTER TABLE sale ADD more text, ALTER id TYPE bigint; INSERT INTO sale (id, more) VALUES (9999999999, 'x')");
  rig.source.sql("DELETE FROM sale WHERE id = 1; TRUNCATE sale, memo");
  rig.catch_up();
  const std::string mask = rig.in_postgres ? "upper(encode(source_colmap$, 'hex'))" : "hex(source_colmap$)";
  EXPECT_EQ(
      rig.ask("SELECT operation$, rsid$, " + mask + ", id, units, more, truncated$ FROM sale_ct" + kInOrder),
      "I|1|FE|1|1|NULL|NULL UO|2|08|1|1|NULL|NULL UN|2|08|1|2|NULL|NULL UO|3|08|1|2|NULL|NULL UN|3|08|1|3|NULL|NULL "
      "T|1|00|NULL|NULL|NULL|public.sale I|2|FE|1|3|NULL|NULL I|3|FE|9999999999|NULL|x|NULL "
      "D|1|00|1|3|NULL|NULL T|2|00|NULL|NULL|NULL|public.sale");
  EXPECT_EQ(rig.ask("SELECT operation$, id FROM memo_ct" + kInOrder), "I|1 UO|1 UN|2 T|NULL");
  EXPECT_EQ(rig.ask("SELECT operation$, units FROM old_ct" + kInOrder), "I|2 UO|2 T|NULL I|3 D|3 T|NULL");
  EXPECT_THAT(rig.home.rgsci("EXTEND WINDOW rep, s\nVIEW WINDOW rep, s"), HasSubstr("| 9999999999 |"));
}

TEST_P(ChangeTables, AColumnOfAnotherTypeBecomesTextUnderItsViews) {
  const FeedRig rig{GetParam(), kChangeTableMaps};
  rig.source.sql("INSERT INTO sale (id, units) VALUES (1, 5)");
  rig.catch_up();
  rig.home.rgsci(subscribe("s"));
  rig.source.sql(
      "DELETE FROM sale; ALTER TABLE sale ALTER units TYPE text; INSERT INTO sale (id, units) VALUES (1, '007')");
  rig.catch_up();
  rig.home.rgsci("EXTEND WINDOW rep, s");
  EXPECT_EQ(rig.ask("SELECT units FROM s_sale_ct WHERE operation$ = 'I'" + kInOrder), "5 007");
}

TEST_P(ChangeTables, AllThatWasMadeIsListedAndRemoved) {
  const FeedRig rig{GetParam(), kChangeTableMaps + "MAP public.sale, TARGET public.sale, MVLOG (units);",
                    GetParam() ? "DBOPTIONS SETTAG 77" : ""};
  const std::string objects =
      rig.in_postgres
          ? "SELECT relname FROM pg_class WHERE oid >= 16384 AND relkind <> 'i' AND relkind <> 't' UNION ALL "
            "SELECT proname FROM pg_proc WHERE oid >= 16384 UNION ALL SELECT nspname FROM pg_namespace WHERE nspname = "
            "'redogate' "
            "UNION ALL SELECT roname FROM pg_replication_origin WHERE roname LIKE '%77%' ORDER BY 1"
          : "SELECT name FROM sqlite_schema WHERE type <> 'index' AND name NOT LIKE 'sqlite%'";
  rig.home.once("rep");
  rig.home.rgsci(subscribe("s") + "ADD MVIEW rep, total, AS SELECT sum(units) FROM sale");
  const std::string listed = rig.home.rgsci("LIST OBJECTS rep");
  std::istringstream names{rig.ask(objects)};
  for (std::string name; names >> name;) {
    EXPECT_TRUE(name == "memo" || name == "sale" || name.ends_with("_seq") || has(listed, name)) << name;
  }
  EXPECT_THAT(rig.home.try_rgsci("DELETE OBJECTS rep").err, HasSubstr("needs confirmation"));
  rig.home.rgsci("DELETE OBJECTS rep !");
  EXPECT_THAT(rig.home.rgsci("LIST OBJECTS rep"), testing::Not(HasSubstr("_ct")));
  EXPECT_EQ(rig.ask(objects), rig.in_postgres ? "memo sale" : "sale");
}

TEST_P(ChangeTables, TheTraceHasValuesOnlyWhenAsked) {
  const FeedRig rig{GetParam(), "MAP public.*, TARGET public.*;", "TRACE"};
  rig.source.sql(
      "INSERT INTO memo SELECT i, 'secret' FROM generate_series(1, 3) i; ALTER TABLE memo ADD more text DEFAULT "
      "'secret'");
  rig.home.rgsci("START ER *\n" + kWait);
  EXPECT_THAT(read_file(rig.home / "dirrpt/rep.trc"),
              AllOf(testing::ContainsRegex("ms  [13] row.s.  INSERT.*memo"), Not(HasSubstr("secret"))));
  EXPECT_THAT(rig.home.try_rgsci("SEND rep, TRACE no/such/folder").err, HasSubstr("may write"));
  rig.home.rgsci("SEND rep, TRACE VALUES other.trc");
  rig.source.sql("UPDATE memo SET note = 'shown' WHERE id = 1");
  rig.home.rgsci(kWait + "\nSEND rep, TRACE OFF");
  rig.source.sql("UPDATE memo SET note = 'later' WHERE id = 1");
  rig.home.rgsci(kWait);
  EXPECT_THAT(read_file(rig.home / "other.trc"), AllOf(HasSubstr("'shown'"), Not(HasSubstr("later"))));
}

TEST_P(ChangeTables, NoSubscriberIsLeftWithATableThatNoMapFills) {
  const FeedRig rig{GetParam(), kChangeTableMaps, "DDL"};
  rig.source.sql("INSERT INTO memo VALUES (1)");
  rig.catch_up();  // The table that has no change in this backlog is made too.
  rig.home.rgsci(subscribe("s"));
  rig.home.replicat_parameters(rig.in_postgres ? rig.target.conninfo() : "sqlite:replica.db", "",
                               kChangeTableMaps.substr(0, kChangeTableMaps.find(';') + 1));
  EXPECT_THAT(rig.home.try_once("rep").err, AllOf(has_message(Code::kFeed, "memo_ct"), HasSubstr("subscription s")));
  rig.home.rgsci("DELETE SUBSCRIPTION rep, s");
  rig.home.once("rep");
}

INSTANTIATE_TEST_SUITE_P(Each, ChangeTables, testing::Bool(),
                         [](const auto& run) { return run.param ? "Postgres" : "Sqlite"; });

TEST(PostgresChangeTables, AJobMovesItsOwnWindowInItsOwnTransaction) {
  const FeedRig rig{true, kChangeTableMaps};
  rig.source.sql("INSERT INTO memo VALUES (1, 'a')");
  rig.catch_up();
  rig.target.sql(
      "CREATE ROLE job; CREATE ROLE other; GRANT USAGE ON SCHEMA redogate TO job, other; GRANT SELECT (id) ON memo_ct "
      "TO job");
  const auto as = [&](const std::string& role, const std::string& statements) {
    try {
      return rig.ask("SET ROLE " + role + ';' + statements);
    } catch (const postgres::SqlError& error) {
      return error.sqlstate() + ' ' + std::string{error.cause()};
    }
  };
  EXPECT_THAT(as("job", "SELECT create_subscription('s'), subscribe('s', 'memo_ct')"),
              HasSubstr("GRANT SELECT ON public.memo_ct TO job"));
  as("job", "SELECT create_subscription('s'), subscribe('s', 'memo_ct', '{id}'), activate_subscription('s')");
  as("job", "BEGIN; SELECT extend_window('s'), purge_window('s'); ROLLBACK");
  EXPECT_EQ(as("job", "SELECT extend_window('s'); SELECT id FROM s_memo_ct"), "1");
  EXPECT_EQ(as("job", "SELECT name FROM my_subscriptions"), "s");
  EXPECT_EQ(as("other", "SELECT name FROM my_subscriptions"), "");
  for (const char* attempt : {"SELECT purge_window('s')", "SELECT drop_subscription('s')"})
    EXPECT_THAT(as("other", attempt), AllOf(HasSubstr("42704"), HasSubstr("subscription s")));
  for (const char* attempt : {"TABLE s_memo_ct", "TABLE subscriptions", "SELECT locked_subscription('s', 1)"})
    EXPECT_THAT(as("other", attempt), HasSubstr("permission denied"));
  EXPECT_THAT(as("other", "SELECT create_subscription('t', 'job')"), AllOf(HasSubstr("42501"), HasSubstr("job")));
  as("job", "SELECT purge_window('s')");
  rig.home.once("rep");
  EXPECT_EQ(rig.ask("SELECT count(*) FROM memo_ct"), "0");
}

TEST(PostgresChangeTables, OldValuesThatAreNotLoggedAreRefusedAtTheStart) {
  const FeedRig rig{true, "MAP public.memo, TARGET public.memo_ct, CHANGETABLE (OLD);"};
  EXPECT_THAT(rig.home.try_once("rep").err, HasSubstr("ALTER TABLE public.memo REPLICA IDENTITY FULL;"));
  rig.home.replicat_parameters(rig.target.conninfo(), "", "MAP public.memo, TARGET public.sale, CHANGETABLE (NEW);");
  EXPECT_THAT(rig.home.try_once("rep").err, has_message(Code::kFeed, "public.sale"));
}

TEST(PostgresChangeTables, TheyGetWhatALoadHoldsAndWhatIsParkedJustOnce) {
  const FeedRig rig{true, kChangeTableMaps + "MAP public.memo, TARGET public.memo, REPERROR (DEFAULT, TRANSDISCARD);"};
  rig.source.sql("INSERT INTO memo VALUES (1)");
  rig.home.rgsci("INSTANTIATE REPLICAT rep, FROM EXTRACT ext");
  rig.target.sql("INSERT INTO memo VALUES (2)");
  rig.source.sql("INSERT INTO memo VALUES (2), (3)");
  rig.catch_up();
  rig.target.sql("DELETE FROM memo WHERE id = 2");
  rig.home.rgsci("RETRY ERROR rep, ALL\nVERIFY REPLICAT rep, FROM EXTRACT ext");
  EXPECT_EQ(rig.ask("SELECT id FROM memo_ct" + kInOrder), "1 2 3");
}

}  // namespace
}  // namespace redogate::test
