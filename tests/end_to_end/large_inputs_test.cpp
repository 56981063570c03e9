// Huge values, large sets of rows, and data past a limit.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/messages.h"
#include "tests/support/test_home.h"

namespace redogate::test {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string traced_catch_up(const Pair& pair) {
  pair.home.replicat_parameters(pair.target.conninfo(), "TRACE");
  pair.catch_up();
  return read_file(pair.home / "dirrpt/rep.trc");
}

TEST(LargeInputs, AHugeValueTakesLessThanTwiceItsSize) {
  const Pair pair{"", Cluster::shared_source(),
                  "CREATE TABLE blob (id int PRIMARY KEY, plain text, packed text, after text);"
                  "ALTER TABLE blob ALTER plain SET STORAGE EXTERNAL"};
  const std::uint64_t of_sanitizer = std::getenv("SANITIZED") != nullptr ? 2 * kGiB : 0;
  const std::string huge = "repeat('0123456789abcdef', 100 * 65536)";
  for (const std::string& change : {"INSERT INTO blob VALUES (1, " + huge + ", 'a', 'b'), (2, '', '', '')",
                                    "INSERT INTO blob VALUES (3, 'a', " + huge + ", 'b') ON CONFLICT DO NOTHING"}) {
    pair.source.sql("INSERT INTO blob SELECT coalesce(min(id), 0) - 1 FROM blob");
    pair.source.sql(change);
    for (const char* group : {"ext", "rep"}) {
      const Outcome outcome = pair.home.try_once(group);
      EXPECT_EQ(outcome.status, 0) << outcome.err;
      EXPECT_LT(outcome.peak_bytes, 200 * kMiB + of_sanitizer) << group << ' ' << change;
    }
  }
  pair.source.sql(
      "UPDATE blob SET plain = left(plain, 9000000), packed = repeat('x', 9000000) WHERE id = 1;"
      "DELETE FROM blob WHERE id = 2");
  pair.catch_up();
  const std::string digests = "SELECT id, md5(plain), md5(packed), after FROM blob ORDER BY id";
  EXPECT_EQ(pair.target.sql(digests), pair.source.sql(digests));
}

TEST(LargeInputs, EnumsAddressesAndArraysAreCopiedInBinary) {
  const Pair pair{"", Cluster::shared_source(), R"(
      CREATE TYPE mood AS ENUM ('calm', 'très, "odd"'); CREATE DOMAIN tags AS text[];
      CREATE TABLE mixed (id int PRIMARY KEY, m mood, a inet, c cidr, t tags, v varchar(9)[], s int2[], i int4[], l int8[]);
      CREATE TABLE square (id int PRIMARY KEY, t text[]))"};
  pair.source.sql(R"(
      INSERT INTO mixed SELECT n, (ARRAY['calm', 'très, "odd"', NULL])[n % 3 + 1]::mood,
          (ARRAY['192.0.2.7', '192.0.2.7/9', '::', '2001:db8::1/64', '::ffff:192.0.2.1', NULL])[n % 6 + 1]::inet,
          (ARRAY['10/8', '0/0', '2001:db8::/32', '192.0.2.1/32'])[n % 4 + 1]::cidr, words[1:n % 14], words[n % 14:],
          ARRAY[-32768, NULL, n], (ARRAY[-2147483648, n])[1:n % 3], ARRAY[9223372036854775807, -n]
      FROM generate_series(1, 300) n,
           (SELECT ARRAY['', NULL, 'NULL', 'null', 'a b', '"', '\', '\"', '{', '}', ',', E'\n', 'é']) given (words);
      INSERT INTO square SELECT n, (ARRAY['{a}', '{{a},{b}}', '[0:1]={a,b}'])[n % 3 + 1]::text[]
      FROM generate_series(1, 300) n)");
  const std::string trace = traced_catch_up(pair);
  EXPECT_THAT(trace, HasSubstr(R"(COPY "public"."mixed")"));
  EXPECT_THAT(trace, Not(HasSubstr("ROLLBACK")));
  EXPECT_TRUE(pair.is_equal());
}

TEST(LargeInputs, RowsWithKeysCloseTogetherAreFoundInOnePass) {
  const Pair pair{"", Cluster::shared_source(), R"(
      CREATE TABLE dense (note text, id bigint PRIMARY KEY, seat int UNIQUE); ANALYZE dense;
      INSERT INTO dense SELECT 'old', n, n FROM generate_series(-9000, 9000) n)"};
  pair.source.sql("UPDATE dense SET note = 'new', seat = seat - 1 WHERE id < 8000");  // Each frees the next one's seat.
  EXPECT_THAT(traced_catch_up(pair), testing::AllOf(HasSubstr("cardinality"), Not(HasSubstr("ROLLBACK"))));
  pair.source.sql("DELETE FROM dense WHERE id % 3 = 0");
  EXPECT_THAT(traced_catch_up(pair), Not(HasSubstr("ROLLBACK")));
  EXPECT_TRUE(pair.is_equal());

  pair.target.sql("DELETE FROM dense WHERE id = 7");
  pair.source.sql("DELETE FROM dense");
  pair.home.once("ext");
  EXPECT_THAT(pair.home.abend_of("rep"), has_message(Code::kRowNotFound, "7"));
}

TEST(LargeInputs, ATypeOrAValuePastItsLimitIsNamedWithIt) {
  const Pair pair{"", Cluster::shared_source(), "CREATE TABLE wide (id int PRIMARY KEY, numbers numeric[])"};
  std::string types = "CREATE DOMAIN d0 AS int;";
  for (int level = 1; level <= 101; ++level) types += fmt::format("CREATE DOMAIN d{} AS d{};", level, level - 1);
  pair.source.sql(types + "CREATE TABLE deep (v d101); INSERT INTO deep VALUES (1)");
  EXPECT_THAT(pair.home.abend_of("ext"), has_message(Code::kTypeUnsupported, "deeper than the limit of 100"));
  pair.home.extract_parameters(pair.source, "TABLEEXCLUDE public.deep");
  pair.source.sql("INSERT INTO wide VALUES (1, array_fill(1e131000, ARRAY[8300]))");
  EXPECT_THAT(pair.home.abend_of("ext"),
              has_message(Code::kTypeUnsupported, "the text of a value is longer than the limit of 1 GB"));
}

}  // namespace
}  // namespace redogate::test
