// Types with a printer of their own, built in or from an extension. The server is the judge of their text.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "common/base/text.h"
#include "common/change/row_image.h"
#include "common/change/value_text.h"
#include "common/trail/reader.h"

#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using Texts = std::vector<std::string>;

struct Samples {
  std::string type;
  Texts literals;
  Texts expressions{};
};

Texts inserted_values(const TestHome& home) {
  Texts texts;
  trail::Reader reader{local_file_system(), home / "dirdat/aa", Csn{}};
  for (auto event = reader.next(); event != trail::Reader::Event::kDry; event = reader.next()) {
    if (event != trail::Reader::Event::kChange || reader.change().operation != Operation::kInsert) continue;
    ImageReader values{reader.change().new_image};
    for (const ColumnDefinition& column : reader.change().table->columns)
      texts.push_back(value_text(column.type, values.next().bytes));
  }
  return texts;
}

std::string tables_for(const std::vector<Samples>& all) {
  std::string setup;
  for (std::size_t index = 0; index < all.size(); ++index) {
    setup += fmt::format("CREATE TABLE t{0} (n int, v {1}, a {1}[]); ALTER TABLE t{0} REPLICA IDENTITY FULL;", index,
                         all[index].type);
  }
  return setup;
}

// Inserts each value alone and in an array, and returns the server's text of every column.
Texts insert(const std::vector<Samples>& all, const Database& source) {
  postgres::Connection connection = source.connect();
  Texts texts;
  for (std::size_t index = 0; index < all.size(); ++index) {
    Texts values = all[index].expressions;
    for (const std::string& literal : all[index].literals) values.push_back(enclose(literal, '\''));
    for (const std::string& value : values) {
      const postgres::Result row = connection.query(
          fmt::format("INSERT INTO t{} SELECT 1, v, ARRAY[v, NULL, v] FROM (SELECT ({})::{} v) one RETURNING *", index,
                      value, all[index].type));
      for (int column = 0; column < row.columns(); ++column) texts.push_back(row.text(0, column));
    }
    connection.execute(
        fmt::format("UPDATE t{} SET n = 2", index));  // With no key the target finds each row by its values.
  }
  return texts;
}

void expect_in_trail(const TestHome& home, const Texts& expected) {
  const Texts found = inserted_values(home);
  ASSERT_EQ(found.size(), expected.size());
  for (std::size_t index = 0; index < found.size(); ++index) EXPECT_EQ(found[index], expected[index]);
}

// For values that a server cannot read back from its own text, or that the target may not know.
void expect_captured(const std::vector<Samples>& all, const std::string& setup = "") {
  const Database source = Cluster::shared_source().create(setup + tables_for(all));
  const TestHome home;
  source.sql("CHECKPOINT");
  home.add_extract(source, "", "TABLE public.t*;");
  const Texts expected = insert(all, source);
  home.once("ext");
  expect_in_trail(home, expected);
}

void expect_replicated(const std::vector<Samples>& all, const std::string& setup = "") {
  const Pair pair{"", Cluster::shared_source(), setup + tables_for(all)};
  const Texts expected = insert(all, pair.source);
  pair.catch_up();
  expect_in_trail(pair.home, expected);
  EXPECT_EQ(pair.target.contents(), pair.source.contents());
}

bool both_have(std::string_view extension, std::string_view since = "0") {
  return Cluster::shared_source().has_extension(extension, since) &&
         Cluster::shared_target().has_extension(extension, since);
}

TEST(LeafTypes, MoneyAndThoseOfTheCatalogs) {
  expect_replicated({
      {"money", {"0", "-0.05", "999.99", "1000", "-123456.7", "92233720368547758.07", "-92233720368547758.08"}},
      {"int2vector", {"", "-32768 0 7"}},
      {"oidvector", {"", "4294967295 1"}},
      {"pg_snapshot", {"5:5:", "10:9000000000:10,14,8000000000"}},
      {"txid_snapshot", {"3:9:4"}},
      {"refcursor", {"", "a \"portal\""}},
  });
}

TEST(LeafTypes, NodeTreesAreTheirText) {
  const Database source =
      Cluster::shared_source().create("CREATE TABLE t (v pg_node_tree); CREATE TABLE d (n int DEFAULT 1 + 2)");
  const TestHome home;
  home.add_extract(source);
  const std::string tree = source.sql("INSERT INTO t SELECT adbin FROM pg_attrdef RETURNING v");
  home.once("ext");
  expect_in_trail(home, {tree});
}

TEST(LeafTypes, Xml) {
  const Pair pair{"", Cluster::shared_source(), tables_for({{"xml", {}}})};
  insert({{"xml",
           {"", "words <b>and</b> Zoë", "\n<a/>", "\n\n<a/>", "<?xml version=\"1.0\"?>\n<a/>",
            "<?xml version = '1.0'\tencoding='LATIN1' ?> <a>ë</a>", "<?xml version='1.1' encoding='UTF-8'?>\n<a/>",
            "<?xml version='1.0' standalone='yes'?><a/>",
            "<?xml version=\"1.0\" encoding=\"UTF-8\" standalone=\"no\"?>\n<a/>", "<?xml-stylesheet href='a'?>\n<a/>"},
           {"xmlelement(name long, repeat('x<', 9000))"}}},
         pair.source);
  pair.catch_up();
  // A cast gives what is stored. Printing drops a declaration or a line break.
  const std::string stored = R"(SELECT n, v::text, a::text[] FROM t0 ORDER BY v::text COLLATE "C")";
  EXPECT_EQ(pair.target.sql(stored), pair.source.sql(stored));
}

TEST(LeafTypes, TextSearchQueries) {
  expect_replicated(
      {{"tsquery",
        {"", "one", R"('it''s' & 'a\\b' & Zoë)", "a:* | b:AC | c:*DB | d:ABCD", "(a | b) & !(c & d) | !!e",
         "a <-> b <0> c <16384> d", "a <-> (b <2> c)", "(a & b) <-> !c <-> (d | e)", "!(a <-> b) & c <-> d"},
        {"(SELECT string_agg('w' || i, '|') FROM generate_series(1, 200) i)"}}});
}

TEST(LeafTypes, JsonPaths) {
  expect_replicated(
      {{"jsonpath",
        {"$", "strict $.a.*[*].\"b \\\"c\\\"\\n\".Zoë", "$var.x", "null", "\"text\".size()", "-1.50e3", "0.001",
         "$[0, 2 to last, last - 1]", "$.**.**{2}.**{1 to 3}.**{2 to last}.**{last}.**{last to 1}.**{0}",
         "1 + $.a * 2 - (3 - $.b) / -$.c % +$.d", "-($.a + 1)", "($.a + 1).abs().floor().ceiling()",
         "$ ? (@ == true || @ != false && !(@ < 1 || @ > 2)) ? ((@ <= 1 || @ >= 2) && exists (@.a))",
         "$ ? ((@ starts with \"a\") is unknown)", "$.a starts with $b", "$ like_regex \"^a\\\\d\"",
         "$ ? (@ + 1 like_regex \"a\" flag \"qxmsi\" && @ like_regex \"b\" flag \"m\")",
         "$.type().double().keyvalue().datetime().datetime(\"HH24\")"}}});
  expect_captured({{"jsonpath", {"(1).type()", "(-1.5).abs() + 2"}, {"'$' || repeat(' + $.a', 2000)"}}});
}

TEST(LeafTypes, AJsonPathKeepsItsMeaningWhereTheServersTextWouldNot) {
  const Pair pair{"", Cluster::shared_source(), "CREATE TABLE t (p jsonpath)"};
  pair.source.sql("INSERT INTO t VALUES ('($.a * $.b).abs() + 1')");
  pair.catch_up();
  EXPECT_EQ(pair.target.sql(R"(SELECT jsonb_path_query('{"a": -2, "b": 3}', p) FROM t)"), "7");
}

TEST(LeafTypes, ThoseThatCameWithVersion17) {
  if (Cluster::shared_source().major() < 17) GTEST_SKIP() << "The source is older than 17.";
  const std::vector<Samples> all{
      {"interval", {"infinity", "-infinity", "2147483647 months 2147483647 days"}},
      {"jsonpath",
       {"$.bigint().boolean().date().integer().number().string()", "$.decimal().decimal(5).decimal(5, -2)",
        "$.time().time(1).time_tz().time_tz(2).timestamp().timestamp(3).timestamp_tz().timestamp_tz(4)"}}};
  Cluster::shared_target().major() < 17 ? expect_captured(all) : expect_replicated(all);
}

TEST(LeafTypes, ThoseOfBundledExtensions) {
  expect_replicated(
      {{"citext", {"", "MiXed Zoë"}},
       {"hstore",
        {"", R"(b=>NULL, ""=>"", "a \"q\" \\"=>"NULL", long=>Zoë)"},
        {"(SELECT hstore(array_agg(i::text), array_agg(md5(i::text))) FROM generate_series(1, 500) i)"}},
       {"ltree", {"", "Top", "a.sixsix.seven_7.fourteen_chars"}, {"subpath('a.bb.ccc', 1) || 'd'::ltree"}},
       {"lquery", {"*", "a.*{2}.*{1,}.*{,3}.*{1,4}.*{0}", "!a|eight_88*|c@%.d*@%{2}.e{,}.!f{1,2}"}},
       {"ltxtquery", {"a", "a% & b@* | !c", "(a | b) & !(c & d) & !!e", "a | b | (c | d)"}},
       {"cube", {"()", "1", "(1,2),(1,2)", "(-0.1,1e300,Infinity),(4,5,NaN)"}, {"cube_enlarge('(0,0),(2,2)', -1, 2)"}}},
      "CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE EXTENSION ltree; CREATE EXTENSION cube;");
}

TEST(LeafTypes, ThoseOfPostgis) {
  if (!both_have("postgis")) GTEST_SKIP() << "A server lacks PostGIS.";
  const Texts either{"POINT(1 2)",
                     "POINT M (1 2 3)",
                     "POINT ZM EMPTY",
                     "SRID=4326;POINT Z (1 2 3)",
                     "LINESTRING EMPTY",
                     "LINESTRING ZM (0 0 1 2,1 1 3 4,2 0 5 6)",
                     "POLYGON EMPTY",
                     "SRID=4269;POLYGON((0 0,9 0,9 9,0 0))",
                     "POLYGON M ((0 0 1,9 0 1,9 9 1,0 0 1),(5 1 2,6 1 2,6 2 2,5 1 2))",
                     "MULTIPOINT(1 2,EMPTY,3 4)",
                     "MULTILINESTRING((0 0,1 1),(2 2,3 3))",
                     "MULTIPOLYGON(((0 0,1 0,1 1,0 0)),EMPTY)",
                     "GEOMETRYCOLLECTION EMPTY",
                     "SRID=4326;GEOMETRYCOLLECTION(GEOMETRYCOLLECTION(POINT EMPTY,LINESTRING(0 0,1 1)),POINT(1 2))"};
  expect_replicated(
      {{"geography", either},
       {"geometry", either, {"ST_Buffer('SRID=3857;POINT(0 0)'::geometry, 1, 400)", "postgis_addbbox('POINT(1 2)')"}},
       {"geometry",
        {"SRID=999999;CIRCULARSTRING(0 0,1 1,2 0)",
         "CURVEPOLYGON(COMPOUNDCURVE(CIRCULARSTRING(0 0,1 1,2 0),(2 0,0 0)))",
         "MULTICURVE((0 0,1 1),CIRCULARSTRING EMPTY)", "MULTISURFACE(((0 0,1 0,1 1,0 0)))", "TRIANGLE EMPTY",
         "TIN Z (((0 0 0,1 0 0,0 1 0,0 0 0)))", "POLYHEDRALSURFACE Z (((0 0 0,1 0 0,0 1 0,0 0 0)))"}}},
      "CREATE EXTENSION postgis;");
}

TEST(LeafTypes, ThoseOfPgvector) {
  // Version 0.3 prints the same floats with the digits of a double.
  if (!both_have("vector", "0.5")) GTEST_SKIP() << "A server lacks pgvector 0.5 or later.";
  expect_replicated(
      {{"vector", {"[0]", "[-0,1e-45,3.4e38,0.1]"}, {"ARRAY(SELECT sin(i) FROM generate_series(1, 1000) i)"}}},
      "CREATE EXTENSION vector;");
}

TEST(LeafTypes, ThoseOfLaterPgvector) {
  if (!both_have("vector", "0.7")) GTEST_SKIP() << "A server lacks pgvector 0.7 or later.";
  expect_replicated(
      {{"halfvec", {"[-0,6e-8,6.1e-5,0.1,-65504]"}, {"ARRAY(SELECT tan(i) FROM generate_series(1, 999) i)"}},
       {"sparsevec", {"{}/1", "{1:0.1,1000000000:-2e30}/1000000000"}}},
      "CREATE EXTENSION vector;");
}

}  // namespace
}  // namespace redogate::test
