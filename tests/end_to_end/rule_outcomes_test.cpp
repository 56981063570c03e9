// Rules whose plain reading has to be what the target gets.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/feed_rig.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string kEveryTable = "\nMAP public.*, TARGET public.*;\n";

struct RuledPair {
  RuledPair(const std::string& on_both, const std::string& on_target, const std::string& maps,
            const std::string& tables = "TABLE public.*;")
      : source{Cluster::shared_source().create(on_both)}, target{Cluster::shared_target().create(on_both + on_target)} {
    home.add_extract(source, "", tables);
    home.add_replicat(target.conninfo(), "", maps);
  }
  void capture(const std::vector<std::string>& transactions) const {
    for (const std::string& statements : transactions) source.sql(statements);
    home.once("ext");
  }
  std::string after(const std::vector<std::string>& transactions) const {
    capture(transactions);
    return home.once("rep");
  }

  Database source;
  Database target;
  TestHome home;
};

const std::string kTyped = R"(
    CREATE EXTENSION citext; CREATE TYPE level AS ENUM ('low', 'mid', 'high'); CREATE DOMAIN host AS inet;
    CREATE TABLE t (id int PRIMARY KEY, tm time, iv interval, u uuid, ip host, m money, p level, c citext, b char(4), j jsonb);)";
const std::string kTypedRows = R"(INSERT INTO t VALUES
    (1, '08:00', '10 days', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '10.0.0.1', 10, 'high', 'Ann', 'a'),
    (2, '23:00', '20:00', NULL, '9.0.0.0', 1, 'low', 'Bob', 'b'))";

TEST(Conditions, CompareByValue) {
  std::string tables;
  std::string maps;
  const std::vector<std::string> conditions{"tm < '9:00'",    "tm = '08:00'",
                                            "iv >= '2 days'", "u = 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'",
                                            "ip > '9.0.0.0'", "m > 9",
                                            "p >= 'mid'",     "c = 'ANN'",
                                            "b = 'a  '",      "@VALONEOF (tm, '8:00', '9:00')"};
  for (std::size_t number = 0; number < conditions.size(); ++number) {
    tables += fmt::format("CREATE TABLE w{} (id int PRIMARY KEY);", number);
    maps +=
        fmt::format("MAP public.t, TARGET public.w{}, COLMAP (id = id), FILTER ({});\n", number, conditions[number]);
  }
  const RuledPair pair{kTyped, tables, maps};
  pair.after({kTypedRows});
  for (std::size_t number = 0; number < conditions.size(); ++number)
    EXPECT_EQ(pair.target.sql(fmt::format("TABLE w{}", number)), "1") << conditions[number];
}

TEST(Conditions, AnExtractFollowsNewLabels) {
  const RuledPair pair{kTyped, "ALTER TYPE level ADD VALUE 'extreme'", kEveryTable,
                       "TABLE public.t, WHERE (p >= 'mid');"};
  pair.after({kTypedRows, "ALTER TYPE level ADD VALUE 'extreme'", "INSERT INTO t (id, p) VALUES (3, 'extreme')"});
  EXPECT_EQ(pair.target.sql("SELECT id FROM t ORDER BY 1"), "1 3");
}

TEST(Conditions, ThatCannotBeRightAreRefused) {
  const RuledPair pair{kTyped, "", kEveryTable};
  pair.capture({kTypedRows});
  for (const auto& [condition, message] : {std::pair{"p = 'hihg'", "one of its labels: low, mid, high"},
                                           {"tm < 'noon'", "cannot be read as type time"},
                                           {"tm < iv", "type time is needed"},
                                           {"j = '{}'", "type jsonb cannot be compared"}}) {
    pair.home.replicat_parameters(pair.target.conninfo(), "",
                                  fmt::format("MAP public.t, TARGET public.t, WHERE ({});", condition));
    EXPECT_THAT(pair.home.abend_of("rep"), HasSubstr(message));
  }
}

const std::string kParted = R"(
    CREATE TABLE o (id int PRIMARY KEY, c text, pay int) PARTITION BY RANGE (id);
    CREATE TABLE o1 PARTITION OF o FOR VALUES FROM (0) TO (10); CREATE TABLE o2 PARTITION OF o FOR VALUES FROM (10) TO (20);)";
const std::string kPartedRows = "INSERT INTO o VALUES (1, 'NO', 5), (2, 'SE', 6), (11, 'NO', 7)";

TEST(ParentsMap, HoldsForPartitionsThatAWildcardMatches) {
  for (const char* on_target : {"", "DROP TABLE o; CREATE TABLE o (id int PRIMARY KEY, c text, pay int)"}) {
    const RuledPair pair{
        kParted, on_target,
        "MAP public.o, TARGET public.o, WHERE (c = 'NO'), COLMAP (USEDEFAULTS, pay = 0);" + kEveryTable};
    pair.source.sql(kPartedRows);
    pair.home.rgsci("INSTANTIATE " + kPair);
    EXPECT_THAT(pair.after({"INSERT INTO o VALUES (3, 'NO', 5), (4, 'SE', 6)"}), Not(HasSubstr("matches no table")));
    EXPECT_EQ(pair.target.sql("TABLE o ORDER BY 1"), "1|NO|0 3|NO|0 11|NO|0");
  }
}

TEST(ParentsMap, IsCopiedOnceIntoAnEmptyTarget) {
  const RuledPair pair{kParted, "DROP TABLE o", "MAP public.o, TARGET public.o, WHERE (c = 'NO');" + kEveryTable};
  pair.source.sql(kPartedRows);
  pair.home.rgsci("INSTANTIATE " + kPair + "\nVERIFY " + kPair);
  EXPECT_EQ(pair.target.sql("SELECT tableoid::regclass, id FROM o ORDER BY 2"), "o1|1 o2|11");
}

TEST(ParentsMap, LeavesThePartitionsWhereTheyWere) {
  const RuledPair pair{kParted, "", "MAP public.o, TARGET public.o;" + kEveryTable};
  pair.after({kPartedRows, "TRUNCATE o1"});
  EXPECT_EQ(pair.target.sql("TABLE o"), "11|NO|7");
}

TEST(ParentsMap, KeepsDeletedRowsAndFillsAHistory) {
  const RuledPair pair{kParted, "CREATE TABLE h (LIKE o)",
                       "MAP public.o, TARGET public.o, IGNOREDELETES;" + kEveryTable +
                           "MAP public.o, TARGET public.h, INSERTALLRECORDS;"};
  pair.after({kPartedRows, "DELETE FROM o WHERE id = 1"});
  EXPECT_EQ(pair.target.sql("SELECT (SELECT count(*) FROM o), (SELECT count(*) FROM h)"), "3|4");
}

TEST(ParentsMap, GivesWayToAPartitionsOwn) {
  const RuledPair pair{
      kParted, "", "MAP public.o, TARGET public.o, WHERE (c = 'DK');\nMAP public.o2, TARGET public.o2;" + kEveryTable};
  pair.after({kPartedRows});
  EXPECT_EQ(pair.target.sql("TABLE o"), "11|NO|7");
}

TEST(UnloggedWriter, MakesViewsStaleUntilItLogsToo) {
  const std::string first = "MAP public.sale, TARGET public.sale, MVLOG (units);\n";
  for (const bool in_postgres : {true, false}) {
    const FeedRig rig{in_postgres, first + "MAP public.more, TARGET public.sale;", "",
                      kSales + "CREATE TABLE more (LIKE sale INCLUDING ALL); ALTER TABLE more REPLICA IDENTITY FULL;"};
    rig.source.sql("INSERT INTO sale VALUES (1, 'a', 1)");
    rig.catch_up();
    rig.home.rgsci("ADD MVIEW rep, public.s, AS SELECT sum(units) FROM public.sale");
    rig.source.sql("INSERT INTO more VALUES (2, 'a', 100)");
    rig.catch_up();
    EXPECT_THAT(rig.home.rgsci("INFO MVIEW rep"), HasSubstr("stale"));
    EXPECT_THAT(rig.home.rgsci("REFRESH MVIEW rep, public.s"), HasSubstr("no MVLOG"));
    EXPECT_EQ(rig.ask("SELECT * FROM s"), "101");
    if (!in_postgres) continue;

    rig.source.sql("INSERT INTO more VALUES (3, 'a', 1000)");
    rig.catch_up();
    rig.home.replicat_parameters(rig.target.conninfo(), "",
                                 first + "MAP public.more, TARGET public.sale, MVLOG (units);");
    rig.catch_up();
    rig.home.rgsci("REFRESH MVIEW rep, public.s");
    EXPECT_EQ(rig.ask("SELECT * FROM s"), "1101");
    EXPECT_THAT(rig.home.rgsci("INFO MVIEW rep"), HasSubstr(": fresh"));
  }
}

TEST(UnloggedWriter, MayBeAnotherReplicat) {
  const RuledPair pair{kSales, "", "MAP public.sale, TARGET public.sale, MVLOG (units);"};
  const Database second = Cluster::shared_source().create(kSales);
  const TestHome other;
  other.add_extract(second);
  other.add_replicat(pair.target.conninfo());
  pair.after({"INSERT INTO sale VALUES (1, 'a', 1)"});
  pair.home.rgsci("ADD MVIEW rep, public.s, AS SELECT sum(units) FROM public.sale");
  second.sql("INSERT INTO sale VALUES (2, 'a', 100)");
  other.once("ext");
  other.once("rep");
  pair.home.once("rep");
  pair.home.rgsci("REFRESH MVIEW rep, public.s");
  EXPECT_EQ(pair.target.sql("TABLE s"), "101");
}

TEST(MissedLargeValue, IsNotPassedOnUntilTheRowIsRight) {
  for (const std::string action : {"TRANSDISCARD", "DISCARD"}) {
    const RuledPair pair{
        "CREATE TABLE d (id int PRIMARY KEY, title text, body text); ALTER TABLE d ALTER body SET STORAGE EXTERNAL;",
        "ALTER TABLE d ADD CONSTRAINT old CHECK (body NOT LIKE 'NEW%')",
        "MAP public.d, TARGET public.d, REPERROR (23514, " + action +
            ");\nMAP public.d, TARGET public.ct, CHANGETABLE (NEW);"};
    pair.capture({"INSERT INTO d VALUES (1, 't', repeat('x', 9000))", "UPDATE d SET body = 'NEW' || body",
                  "UPDATE d SET title = 'u'"});
    EXPECT_THAT(pair.home.abend_of("rep"), HasSubstr("needs column body"));
    pair.target.sql("ALTER TABLE d DROP CONSTRAINT old");
    if (action == "DISCARD") {
      pair.target.sql("UPDATE d SET body = 'NEW' || body");
    } else {
      pair.home.rgsci("RETRY ERROR rep, ALL");
    }
    pair.home.once("rep");
    EXPECT_EQ(pair.target.sql("SELECT title, left(body, 4) FROM ct ORDER BY cscn$"), "t|xxxx t|NEWx u|NEWx");
  }
}

TEST(NoValue, EndsAnUpdateAsItWouldAnInsert) {
  const RuledPair pair{"CREATE TABLE t (id int PRIMARY KEY, a int, n text);",
                       "ALTER TABLE t ADD d text, ADD e text, ADD k text, ADD born int",
                       R"(MAP public.t, TARGET public.t, COLMAP (USEDEFAULTS, d = @CASE (a, 1, 'one'), k = @TOKEN ('n'),
                          e = @STRUP (@EVAL (a < 2, 'few')), born = @CASE (@GETENV ('GGHEADER', 'OPTYPE'), 'INSERT', a));)",
                       "TABLE public.t, TOKENS (n = n);"};
  pair.after({"INSERT INTO t VALUES (1, 1, 'x')"});
  EXPECT_EQ(pair.target.sql("SELECT concat_ws(',', d, e, k, born) FROM t"), "one,FEW,x,1");
  pair.after({"UPDATE t SET a = 2, n = NULL"});
  EXPECT_EQ(pair.target.sql("SELECT concat_ws(',', d, e, k, born) FROM t"), "1");
  pair.target.sql("ALTER TABLE t ALTER d SET DEFAULT 'other'");
  pair.after({"INSERT INTO t VALUES (2, 2), (3, 1)"});
  EXPECT_EQ(pair.target.sql("SELECT d FROM t WHERE id = 2"), "other");
  pair.capture({"UPDATE t SET a = 2 WHERE id = 3"});
  EXPECT_THAT(pair.home.abend_of("rep"), HasSubstr("back to its default"));
}

TEST(RepeatedKey, IsToldApartByTheWholeOldRow) {
  const RuledPair pair{"CREATE TABLE t (id int, g int, v int); ALTER TABLE t REPLICA IDENTITY FULL;", "",
                       "MAP public.t, TARGET public.t, KEYCOLS (g);"};
  pair.after({"INSERT INTO t VALUES (1, 1, 1), (2, 1, 2), (3, 1, 3)", "DELETE FROM t WHERE id = 2",
              "UPDATE t SET v = 9 WHERE id = 3"});
  EXPECT_EQ(pair.target.sql("TABLE t ORDER BY 1"), "1|1|1 3|1|9");
  pair.target.sql("UPDATE t SET v = 0");
  pair.capture({"DELETE FROM t WHERE id = 3"});
  EXPECT_THAT(pair.home.abend_of("rep"), HasSubstr("several rows have that key"));
}

const std::string kPicky = "ALTER TABLE ledger ADD CONSTRAINT small CHECK (id < 100)";

TEST(ParkedTransaction, ShowsAndPutsNoTruncatedRowBack) {
  const RuledPair pair{kLedger + "CREATE TABLE kept (id int PRIMARY KEY);", kPicky,
                       "REPERROR (DEFAULT, TRANSDISCARD)" + kEveryTable};
  pair.after({"INSERT INTO ledger VALUES (500); INSERT INTO kept VALUES (1)", "TRUNCATE ledger"});
  EXPECT_THAT(pair.home.rgsci("INFO ALL"), HasSubstr("(1 parked)"));
  EXPECT_THAT(pair.home.rgsci("INFO rep"), HasSubstr("1 parked transaction(s)"));
  pair.target.sql("ALTER TABLE ledger DROP CONSTRAINT small");
  EXPECT_THAT(pair.home.rgsci("RETRY ERROR rep, ALL"), HasSubstr("Left out 1 change(s)"));
  EXPECT_EQ(pair.source.contents(), pair.target.contents());
  EXPECT_THAT(pair.home.rgsci("INFO ALL"), Not(HasSubstr("parked")));
}

TEST(ParkedTransaction, TruncatesNoLaterRows) {
  const RuledPair pair{kLedger, kPicky, "REPERROR (DEFAULT, TRANSDISCARD)" + kEveryTable};
  pair.after({"TRUNCATE ledger; INSERT INTO ledger VALUES (500)", "INSERT INTO ledger VALUES (1)"});
  pair.target.sql("ALTER TABLE ledger DROP CONSTRAINT small");
  EXPECT_THAT([&] { pair.home.rgsci("RETRY ERROR rep, ALL"); },
              testing::ThrowsMessage<std::exception>(AllOf(HasSubstr("later transactions"), HasSubstr("INSTANTIATE"))));
  EXPECT_EQ(pair.target.sql("SELECT id FROM ledger"), "1");
  pair.home.rgsci("INSTANTIATE " + kPair + ", TABLE public.ledger, REPLACE\nRETRY ERROR rep, ALL");
  EXPECT_EQ(pair.source.contents(), pair.target.contents());
}

// Each side makes its changes before it sees any of the other's.
struct CrossingPair {
  explicit CrossingPair(const std::string& on_insert) {
    for (const std::size_t side : {0U, 1U}) {
      homes[side].add_extract(sides[side], "IGNOREREPLICATES");
      homes[side].add_replicat(sides[1 - side].conninfo(), "",
                               fmt::format(R"(MAP public.stock, TARGET public.stock,
          RESOLVECONFLICT (INSERTROWEXISTS, {}(DEFAULT, USEMAX (touched))),
          RESOLVECONFLICT (UPDATEROWEXISTS, (amounts, USEDELTA, COLS (on_hand)), (DEFAULT, USEMAX (touched)));)",
                                           on_insert));
    }
    cross("INSERT INTO stock VALUES (5, 10, 1, 'a')", "INSERT INTO stock VALUES (6, 10, 1, 'a')");
  }
  // How many replicats stop.
  int cross(const std::string& first, const std::string& second) const {
    sides[0].sql(first);
    sides[1].sql(second);
    for (const TestHome& home : homes) home.once("ext");
    return (homes[0].try_once("rep").status != 0 ? 1 : 0) + (homes[1].try_once("rep").status != 0 ? 1 : 0);
  }
  std::string rows(int id) const {
    const std::string query = fmt::format("SELECT coalesce(on_hand::text, 'NULL'), label FROM stock WHERE id = {}", id);
    return sides[0].sql(query) + ' ' + sides[1].sql(query);
  }

  const std::string setup =
      "CREATE TABLE stock (id int PRIMARY KEY, on_hand int, touched int, label text); ALTER TABLE stock REPLICA "
      "IDENTITY FULL";
  const std::array<Database, 2> sides{Cluster::shared_source().create(setup), Cluster::shared_source().create(setup)};
  const std::array<TestHome, 2> homes;
};

const std::string kInsertAndAdd =
    "INSERT INTO stock VALUES (20, 5, 1, 'a'); UPDATE stock SET on_hand = on_hand + 1, touched = 3 WHERE id = 20";

TEST(Crossing, InsertsAddUp) {
  const CrossingPair pair{"(amounts, USEDELTA, COLS (on_hand)), "};
  EXPECT_EQ(pair.cross(kInsertAndAdd, "INSERT INTO stock VALUES (20, 100, 2, 'b')"), 0);
  EXPECT_EQ(pair.rows(20), "106|a 106|a");
}

TEST(Crossing, NothingIsAddedToTheOtherSidesInsert) {
  const CrossingPair pair{""};
  EXPECT_EQ(pair.cross("INSERT INTO stock VALUES (19, 5, 1, 'a')", "INSERT INTO stock VALUES (19, 100, 2, 'b')"), 0);
  EXPECT_EQ(pair.rows(19), "100|b 100|b");
  EXPECT_EQ(pair.cross(kInsertAndAdd, "INSERT INTO stock VALUES (20, 100, 2, 'b')"), 1);
  EXPECT_THAT(pair.homes[0].abend_of("rep"), HasSubstr("both sides inserted the row"));
}

TEST(Crossing, NullIsNoAmount) {
  const CrossingPair pair{""};
  EXPECT_EQ(pair.cross("UPDATE stock SET on_hand = NULL, touched = 2 WHERE id = 6",
                       "UPDATE stock SET touched = 3 WHERE id = 6"),
            0);
  EXPECT_EQ(pair.rows(6), "NULL|a NULL|a");
  EXPECT_EQ(pair.cross("UPDATE stock SET on_hand = NULL, touched = 2 WHERE id = 5",
                       "UPDATE stock SET on_hand = 4, touched = 3 WHERE id = 5"),
            2);
  EXPECT_EQ(pair.rows(5), "NULL|a 4|a");
}

TEST(Crossing, ASecondUpdateDoesNotUndoATieUnseen) {
  const CrossingPair pair{""};
  const auto label = [](int id, char text) {
    return fmt::format("UPDATE stock SET label = '{}', touched = 2 WHERE id = {};", text, id);
  };
  EXPECT_EQ(pair.cross(label(6, 'z') + label(6, 'y'), label(6, 'm')), 0);
  EXPECT_EQ(pair.rows(6), "10|y 10|y");
  EXPECT_EQ(pair.cross(label(5, 'z') + label(5, 'b'), label(5, 'm')), 1);
  EXPECT_THAT(pair.homes[0].abend_of("rep"), HasSubstr("won a tie"));
}

}  // namespace
}  // namespace redogate::test
