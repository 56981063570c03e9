#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/messages.h"
#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST(TableShapes, ColsexceptIsTheWayPastATypeWithNoDecoder) {
  const Database source = Cluster::shared_source().create(
      kOddType + R"(CREATE TABLE t (id int PRIMARY KEY, o odd[], "Secret" text, n int))");
  const Database target = Cluster::shared_target().create("CREATE TABLE t (id int PRIMARY KEY, n int)");
  const TestHome home;
  const auto refusal_with = [&](const std::string& tables) {
    home.extract_parameters(source, "", tables);
    return home.try_rgsci("ADD EXTRACT ext, TRANLOG, BEGIN NOW").err;
  };
  EXPECT_THAT(refusal_with("TABLE public.*;"), AllOf(HasSubstr("o (odd[])"), HasSubstr("COLSEXCEPT")));
  EXPECT_THAT(refusal_with("TABLE public.t, COLS (n);"), has_message(Code::kSourceUnfit, "column id"));
  EXPECT_THAT(refusal_with("TABLE public.t, COLSEXCEPT (o, Secret);"), HasSubstr("COLSEXCEPT names secret"));
  home.add_extract(source, "DDL", R"(TABLE public.t, COLSEXCEPT (O, "Secret");)");
  home.add_replicat(target.conninfo());
  source.sql(
      R"(INSERT INTO t VALUES (1, '{1}', 'hidden', 2); ALTER TABLE t ALTER "Secret" SET DEFAULT 'hidden', ALTER n TYPE bigint,
                ADD CONSTRAINT c CHECK ("Secret" <> 'hidden too'))");
  home.once("ext");
  home.once("rep");
  EXPECT_EQ(target.sql("TABLE t"), "1|2");
  EXPECT_THAT(read_file(home / "dirdat/aa000000000"), Not(HasSubstr("hidden")));
}

TEST(TableShapes, NoRenameChangesTheChoiceOfColumns) {
  const Database source = Cluster::shared_source().create("CREATE TABLE t (id int PRIMARY KEY, secret text)");
  const TestHome home;
  home.extract_parameters(source, "", "TABLE public.*; TABLE public.t, COLSEXCEPT (secret);");
  EXPECT_THAT(home.try_rgsci("ADD EXTRACT ext, TRANLOG, BEGIN NOW").err,
              AllOf(has_message(Code::kSourceUnfit, "public.t"),
                    testing::ContainsRegex("ext.prm:[0-9]+:17:.*ext.prm:[0-9]+:1[^0-9]")));
  home.add_extract(source, "DDL", "TABLE public.*, COLSEXCEPT (secret);");
  source.sql("ALTER TABLE t RENAME secret TO renamed; INSERT INTO t VALUES (1, 'hidden')");
  EXPECT_THAT(home.abend_of("ext"), AllOf(has_message(Code::kScopeChanged, "column secret"), HasSubstr("public.t")));
  home.extract_parameters(source, "DDL", "TABLE public.*, COLSEXCEPT (secret, renamed);");
  home.once("ext");
  EXPECT_THAT(home.trail(), AllOf(HasSubstr("INSERT"), Not(HasSubstr("hidden"))));
}

TEST(TableShapes, APartitionOfTheSameNameMayHaveOtherBounds) {
  const auto tables = [](int middle, int modulus) {
    std::string sql = fmt::format(R"(
        CREATE TABLE r (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE h (id int PRIMARY KEY) PARTITION BY HASH (id);
        CREATE TABLE r1 PARTITION OF r FOR VALUES FROM (MINVALUE) TO ({}); CREATE TABLE r2 PARTITION OF r DEFAULT;
        CREATE TABLE l (b bool, t text, n numeric, d date) PARTITION BY LIST (b);
        CREATE TABLE l1 PARTITION OF l FOR VALUES IN (true, NULL) PARTITION BY RANGE (t, n, d);
        CREATE TABLE l2 PARTITION OF l1 FOR VALUES FROM ('it''s (A), \', -1.50, '2020-01-01') TO ('z', 2.5, MAXVALUE);
        CREATE TABLE l3 PARTITION OF l1 DEFAULT;)",
                                  middle);
    for (int part = 0; part < modulus; ++part)
      sql +=
          fmt::format("CREATE TABLE h{0} PARTITION OF h FOR VALUES WITH (MODULUS {1}, REMAINDER {0});", part, modulus);
    return sql;
  };
  for (const char* last : {"TRUNCATE r1", "TRUNCATE r2", "DROP TABLE r1"}) {
    const Database source = Cluster::shared_source().create(tables(10, 2));
    const Database target = Cluster::shared_target().create(tables(20, 4));
    const TestHome home;
    home.add_extract(source, "DDL");
    home.add_replicat(target.conninfo());
    source.sql("INSERT INTO r SELECT generate_series(1, 30); INSERT INTO h TABLE r; TRUNCATE l2, l3");
    source.sql(last);
    home.once("ext");
    EXPECT_THAT(home.abend_of("rep"), testing::AnyOf(HasSubstr("other partitions"), HasSubstr("same bounds")));
    EXPECT_EQ(target.sql("SELECT count(*) FROM r JOIN h USING (id)"), "30");
  }
}

TEST(TableShapes, MergedPartitionsNeverChangeEachOthersRows) {
  const Database source = Cluster::shared_source().create(R"(
      CREATE TABLE p (part int, id int) PARTITION BY LIST (part);
      CREATE TABLE p1 PARTITION OF p (PRIMARY KEY (id)) FOR VALUES IN (1);
      CREATE TABLE p2 PARTITION OF p (PRIMARY KEY (id)) FOR VALUES IN (2))");
  const Database target = Cluster::shared_target().create("CREATE TABLE p (part int, id int)");
  const TestHome home;
  home.add_extract(source);
  home.add_replicat(target.conninfo());
  source.sql("INSERT INTO p VALUES (1, 1), (2, 1), (2, 2); DELETE FROM p WHERE id = 2");
  source.sql("DELETE FROM p2");
  home.once("ext");
  EXPECT_THAT(home.abend_of("rep"), AllOf(has_message(Code::kChangeRefused, "public.p2"), HasSubstr("(id = 1)")));
  EXPECT_EQ(target.sql("TABLE p ORDER BY 1"), "1|1 2|1");
}

TEST(TableShapes, TextThatDoesNotReadBackAsItStands) {
  const Pair pair{"", Cluster::shared_source(), "CREATE TABLE t (c regclass, x xml)"};
  pair.source.sql("INSERT INTO t VALUES (0, E'\\n\\n<a/>'), (99999999, E'\\n<a/>'), ('t', NULL)");
  pair.catch_up();
  EXPECT_EQ(pair.target.contents(), pair.source.contents());
}

TEST(TableShapes, SixteenHundredColumnsWithAndWithoutAKey) {
  const Pair pair{"DDL"};
  std::string columns = "c0 int";
  for (int column = 1; column < 1600; ++column)
    columns += fmt::format(", c{} {}", column, column % 100 == 0 ? "json" : "int2");
  pair.source.sql(fmt::format(
      "CREATE TABLE keyed ({0}, PRIMARY KEY (c0)); CREATE TABLE bare ({0}); ALTER TABLE bare REPLICA IDENTITY FULL",
      columns));
  for (const char* table : {"keyed", "bare"}) {
    pair.source.sql(
        fmt::format("INSERT INTO {} (c0, c1500, c1599) SELECT i, '[1]', i FROM generate_series(1, 300) i", table));
    pair.catch_up();
    pair.source.sql(fmt::format(
        "UPDATE {0} SET c7 = 1 WHERE c0 < 9; UPDATE {0} SET c0 = -c0 WHERE c0 < 5; DELETE FROM {0} WHERE c0 > 295",
        table));
    pair.catch_up();
  }
  EXPECT_EQ(pair.target.contents(), pair.source.contents());
}

TEST(TableShapes, KeysOfEveryKind) {
  const Pair pair{"", Cluster::shared_source(), R"(
      CREATE TABLE outside (k text PRIMARY KEY, n int); ALTER TABLE outside ALTER k SET STORAGE EXTERNAL;
      CREATE TABLE deferred (k int PRIMARY KEY DEFERRABLE, n int); ALTER TABLE deferred REPLICA IDENTITY FULL;
      CREATE TABLE indexed (id int PRIMARY KEY, a int NOT NULL, b text NOT NULL, n int, CONSTRAINT ab UNIQUE (b, a));
      ALTER TABLE indexed REPLICA IDENTITY USING INDEX ab;
      CREATE TABLE twins (p point, j json, x xml, n int); ALTER TABLE twins REPLICA IDENTITY FULL;
      CREATE TABLE heir (more int, PRIMARY KEY (k)) INHERITS (outside))"};
  pair.source.sql(R"(
      INSERT INTO outside SELECT repeat(md5(i::text), 70), i FROM generate_series(1, 5) i; INSERT INTO heir SELECT *, 1 FROM outside;
      INSERT INTO deferred SELECT i, i FROM generate_series(1, 5) i;
      INSERT INTO indexed SELECT i, i, 'b', i FROM generate_series(1, 5) i;
      INSERT INTO twins SELECT '(1,2)', NULL, '<a/>', 1 FROM generate_series(1, 4))");
  pair.catch_up();
  pair.source.sql(R"(
      UPDATE outside SET n = -n; UPDATE ONLY outside SET k = k || 'x' WHERE n = -1; DELETE FROM ONLY outside WHERE n = -2;
      UPDATE deferred SET k = k + 1; UPDATE indexed SET id = -id; UPDATE indexed SET a = 9 WHERE n = 1;
      UPDATE twins SET j = '{}' WHERE ctid = '(0,1)'; DELETE FROM twins WHERE ctid = '(0,2)')");
  pair.catch_up();
  EXPECT_EQ(pair.target.contents(), pair.source.contents());
}

TEST(TableShapes, ATableIsFollowedBetweenTablespaces) {
  const ScratchFolder folder{true};
  Cluster sources;
  sources.admin().sql(fmt::format("CREATE TABLESPACE far LOCATION '{}'", folder.path().string()));
  const Pair pair{"DDL", sources};
  pair.source.sql("CREATE TABLE t (id serial PRIMARY KEY) TABLESPACE far; INSERT INTO t DEFAULT VALUES;" +
                  ledger_rows(1, 2));
  pair.source.sql(
      "ALTER TABLE ledger SET TABLESPACE far; ALTER TABLE t SET TABLESPACE pg_default; INSERT INTO t DEFAULT VALUES;" +
      ledger_rows(3, 4));
  pair.catch_up();
  EXPECT_EQ(pair.target.contents(), pair.source.contents());
}

TEST(TableShapes, AVirtualColumnIsLeftToTheTarget) {
  for (Cluster* cluster : {&Cluster::shared_source(), &Cluster::shared_target()}) {
    if (cluster->admin().connect().server_version() < 180'000)
      GTEST_SKIP() << "virtual columns came with PostgreSQL 18";
  }
  const Pair pair{"DDL"};
  pair.source.sql(
      "CREATE TABLE t (a int, v int GENERATED ALWAYS AS (a + 1) VIRTUAL, b int); ALTER TABLE t REPLICA IDENTITY FULL;"
      "INSERT INTO t (a, b) VALUES (1, 5); ALTER TABLE t ALTER v SET EXPRESSION AS (a + 2); UPDATE t SET a = 2");
  pair.catch_up();
  EXPECT_EQ(pair.target.sql("TABLE t"), "2|4|5");
}

}  // namespace
}  // namespace redogate::test
