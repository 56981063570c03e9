// The types that the trail carries as text. The server is the judge of that text.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "common/change/row_image.h"
#include "common/change/value_text.h"
#include "common/trail/reader.h"

#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::HasSubstr;

constexpr const char* kUserTypes = R"(
  CREATE TYPE mood AS ENUM ('calm', 'NULL', 'a "b", c');
  CREATE DOMAIN price AS numeric(6, 2);
  CREATE DOMAIN feeling AS mood;
  CREATE DOMAIN tags AS text[];
  CREATE TYPE visit AS (flag bool, gone int8, at timestamptz, how mood, paid price[], note text);
  ALTER TYPE visit DROP ATTRIBUTE gone;
  CREATE TYPE stay AS (first visit, rest visit[]);
  CREATE TYPE wordrange AS RANGE (subtype = text, collation = "C");)";

const std::vector<std::pair<std::string, std::vector<std::string>>>& samples() {
  static const std::vector<std::pair<std::string, std::vector<std::string>>> all{
      {"int2[]", {"'{}'", "'{1,NULL,3}'", "'[-2:-1][0:2]={{1,2,3},{NULL,5,6}}'", "array_fill(7, '{2,1,2,1,2,9}')"}},
      {"int2[]", {"''::int2vector"}},  // It has a dimension, of size 0.
      {"float8[]", {"'{NaN,-0,1e300,NULL}'", "ARRAY(SELECT sqrt(i) FROM generate_series(1, 3000) i)"}},
      {"text[]",
       {R"(ARRAY['', 'null', NULL, 'a b', '{', ',', '"\', E'\n', 'Zoë', repeat('x', 60), repeat('y', 9000)])"}},
      {"name[]", {"'{a,b}'"}},
      {"bytea[]", {"ARRAY['\\x00ff'::bytea, '']"}},
      {"timetz[]", {"'{01:02+03,04:05-06}'"}},
      {"jsonb[]", {R"(ARRAY['{"a": [1, "b"]}'::jsonb, 'null'])"}},
      {"box[]", {"'{(1,1),(0,0);NULL;(2.5,4),(2,2)}'"}},
      {"mood", {"'calm'", "'NULL'"}},
      {"feeling[]", {"enum_range(NULL::mood)"}},
      {"price", {"1.5"}},
      {"tags[]", {"ARRAY['{a,\"b c\"}'::tags, '{}'::tags]"}},
      {"visit",
       {"ROW(NULL, NULL, NULL, NULL, NULL)", R"(ROW(true, '2020-01-02 03:04+05', 'a "b", c', '{1,NULL}', '(\)'))"}},
      {"stay",
       {"ROW(ROW(false, 'infinity', 'calm', '{}', ''), ARRAY[ROW(true, NULL, NULL, '{2}', repeat('z ', 5000))::visit, "
        "NULL])"}},
      {"int4range", {"'empty'", "'(,)'", "'[1,5]'", "'(,3)'"}},
      {"numrange", {"'(1.5,2.25]'", "'[1e200,)'"}},
      {"tstzrange[]", {"ARRAY['[2020-01-01 00:00+00,infinity)'::tstzrange, 'empty']"}},
      {"wordrange", {"wordrange('', 'a,\"b')", "wordrange('a', repeat('b', 200))"}},
      {"int8multirange", {"'{}'", "'{(,1),[3,4),[6,7),[9,10),[12,13),[15,)}'"}},
      {"wordmultirange", {"'{[a,bb),[ccc,dddd],(e,)}'"}},
      {"point", {"'(1.5,-Infinity)'"}},
      {"lseg", {"'[(1,2),(3,4)]'"}},
      {"line", {"'{1,-1,0.25}'"}},
      {"circle", {"'<(1,2),3>'"}},
      {"path", {"'[(1,2),(3,4)]'", "'((1,2),(3,4),(5,0))'"}},
      {"polygon", {"'((0,0),(1,2),(3,0))'"}},
      {"inet", {"'192.0.2.1'", "'192.0.2.1/24'", "'::'", "'::2'", "'::ffff:192.0.2.1'", "'2001:db8:0:1:1:1:1:1/64'"}},
      {"cidr", {"'192.0.2.1/32'", "'2001:db8::/32'"}},
      {"macaddr[]", {"'{08:00:2b:01:02:ff,00:00:00:00:00:01}'"}},
      {"macaddr8", {"'08:00:2b:01:02:03:04:ff'"}},
      {"bit(9)", {"B'101000011'"}},
      {"varbit", {"B''", "B'0110'"}},
      {"pg_lsn", {"'AB/1F'"}},
      {"tid", {"'(70000,3)'"}},
      {"xid", {"'4000000000'"}},
      {"cid", {"'7'"}},
      {"xid8", {"'9000000000'"}},
      {"tsvector", {"''", R"($$odd:1A,2,16383C even 'it''s':3B 'a\\b'$$)"}},
  };
  return all;
}

// The text of the last column of each inserted row.
std::vector<std::string> inserted_nested_values(const TestHome& home) {
  std::vector<std::string> texts;
  trail::Reader reader{local_file_system(), home / "dirdat/aa", Csn{}};
  for (auto event = reader.next(); event != trail::Reader::Event::kDry; event = reader.next()) {
    if (event != trail::Reader::Event::kChange || reader.change().operation != Operation::kInsert) continue;
    ImageReader values{reader.change().new_image};
    std::string text;
    for (const ColumnDefinition& column : reader.change().table->columns)
      text = value_text(column.type, values.next().bytes);
    texts.push_back(text);
  }
  return texts;
}

TEST(NestedTypes, TheTrailHasTheServersTextAndTheTargetTheSameValues) {
  std::string setup = kUserTypes;
  for (std::size_t index = 0; index < samples().size(); ++index)
    setup += fmt::format("CREATE TABLE t{0} (n int, v {1}); ALTER TABLE t{0} REPLICA IDENTITY FULL;", index,
                         samples()[index].first);
  const Pair pair{"", Cluster::shared_source(), setup};
  postgres::Connection source = pair.source.connect();
  source.execute("SET timezone = 'UTC'");
  std::vector<std::string> expected;
  for (std::size_t index = 0; index < samples().size(); ++index) {
    const auto& [type, values] = samples()[index];
    for (const std::string& value : values)
      expected.push_back(
          source.query(fmt::format("INSERT INTO t{} VALUES (1, ({})::{}) RETURNING v", index, value, type)).text(0, 0));
    source.execute(fmt::format("UPDATE t{} SET n = 2", index));  // With no key the target finds each row by its value.
  }
  pair.catch_up();
  EXPECT_EQ(inserted_nested_values(pair.home), expected);
  EXPECT_EQ(pair.target.contents(), pair.source.contents());
}

TEST(NestedTypes, ServeAsKeys) {
  const Pair pair{"", Cluster::shared_source(),
                  std::string{kUserTypes} +
                      "CREATE TABLE t (a feeling, b int[], c numrange, d inet, n int, PRIMARY KEY (a, b, c, d))"};
  pair.source.sql(
      "INSERT INTO t SELECT 'calm', ARRAY[i, NULL], numrange(i, NULL), '::1', i FROM generate_series(1, 300) i;"
      "UPDATE t SET n = -n; UPDATE t SET a = 'NULL' WHERE n % 2 = 0; DELETE FROM t WHERE n % 3 = 0");
  pair.catch_up();
  EXPECT_EQ(pair.target.sql("SELECT count(*) FROM t"), "200");
  EXPECT_EQ(pair.target.contents(), pair.source.contents());
}

TEST(NestedTypes, OlderRowsHaveTheDefaultsOfAddedColumnsAndLabelsFollowTheLog) {
  const auto add_columns = [](char suffix) {
    return fmt::format(
        "ALTER TABLE t ADD m{0} feeling DEFAULT 'calm', ADD p{0} price DEFAULT 2, ADD b{0} box DEFAULT '(1,1),(0,0)',"
        "ADD a{0} date[] DEFAULT '{{2020-02-01}}';",
        suffix);
  };
  const Database source = Cluster::shared_source().create(
      std::string{kUserTypes} +
      "CREATE TABLE t (n int); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1);" + add_columns('1'));
  const TestHome home;
  home.add_extract(source);
  source.sql(add_columns('2') + "ALTER TYPE mood RENAME VALUE 'calm' TO 'still'; ALTER TYPE mood ADD VALUE 'new'");
  source.sql("VACUUM FULL pg_enum");
  source.sql("UPDATE t SET m1 = 'new'");
  home.once("ext");
  EXPECT_THAT(
      home.trail(),
      HasSubstr(R"x("old":{"n":"1","m1":"still","p1":"2.00","b1":"(1,1),(0,0)","a1":"{2020-02-01}",)x"
                R"x("m2":"still","p2":"2.00","b2":"(1,1),(0,0)","a2":"{2020-02-01}"},"new":{"n":"1","m1":"new")x"));
}

TEST(NestedTypes, DifferencesBetweenSourceAndTargetAreNamed) {
  const Pair pair{"", Cluster::shared_source(),
                  std::string{kUserTypes} + "CREATE TABLE t (id int PRIMARY KEY, f float8[], s text[], same int[])"};
  pair.target.sql(
      "ALTER TABLE t ALTER f TYPE float4[]; DO $$BEGIN EXECUTE format('ALTER DATABASE %I SET array_nulls = off', "
      "current_database()); END$$");
  pair.source.sql("INSERT INTO t VALUES (1, '{0.5}', ARRAY['a', NULL])");
  pair.catch_up();
  EXPECT_EQ(pair.target.sql("SELECT f, s[2] IS NULL FROM t"), "{0.5}|t");
  pair.source.sql("ALTER TABLE t ADD flags bit(8)[]; INSERT INTO t (id) VALUES (2)");
  pair.home.once("ext");
  EXPECT_THAT(pair.home.abend_of("rep"), HasSubstr(R"(ADD COLUMN "flags" pg_catalog.bit(8)[])"));
}

TEST(NestedTypes, AreTextInSqlite) {
  const Database source = Cluster::shared_source().create(std::string{kUserTypes} +
                                                          "CREATE TABLE t (m mood PRIMARY KEY, a int[], p price)");
  const TestHome home;
  home.add_extract(source);
  home.add_replicat("sqlite:copy.db", "", "MAP public.*, TARGET *;");
  source.sql("INSERT INTO t VALUES ('calm', '{1}', 1.5); UPDATE t SET a = a || 2");
  home.once("ext");
  home.once("rep");
  EXPECT_EQ(run_well({{"sqlite3", home / "copy.db", "SELECT quote(m), quote(a), quote(p) FROM t"}}),
            "'calm'|'{1,2}'|1.5\n");
}

}  // namespace
}  // namespace redogate::test
