// The server is the judge of how values compare.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "common/base/text.h"
#include "common/mapping/sort_keys.h"
#include "tests/support/cluster.h"

namespace redogate::test {
namespace {

TEST(SortKeys, OrderValuesAsTheServerDoes) {
  struct Sample {
    std::string type;
    SortKey (*key)(std::string_view);
    std::vector<std::string> texts;
  };
  const Database server = Cluster::shared_source().admin();
  for (const auto& [type, key, texts] : std::vector<Sample>{
           {"time", sort_key_of_time, {"9:00", "08:00", "23:00:00", "24:00", "9:00:00.5", "12:30 AM", "11:00pm"}},
           {"timetz", sort_key_of_zoned_time, {"9:00+01", "8:00 UTC", "08:00:00-05:30", "0:30+14", "13:30Z"}},
           {"interval",
            sort_key_of_interval,
            {"10 days", "2 days", "48:00", "1 mon", "30d", "1 year", "360 days", "-1 days +02:00:00", "-22 hours", "0",
             "1.5 weeks", "252h", "90 min", "1.5 hours", "-00:00:00.000001", "1500 ms", "1.5 s", "-178000000 years",
             "2562047788:00:54"}},
           {"inet",
            sort_key_of_address,
            {"10.0.0.1", "9.0.0.0", "10.0.0.1/8", "10.0.0.0/8", "10.0.0.0/16", "10.0.0.1/32", "::1", "2001:DB8::/32",
             "0.0.0.0/0", "::ffff:1.2.3.4"}},
           {"money", sort_key_of_money, {"9", "$10.00", "-$1,000.50", "-2", "1000.5", "-92233720368547758.08"}},
           {"bytea", sort_key_of_bytes, {"", "ab", "\\x6162", "\\xFF", "\\x00"}},
           {"varbit", sort_key_of_bits, {"", "0", "00", "1", "01", "100000001"}},
           {"pg_lsn", sort_key_of_lsn, {"0/9", "0/10", "A/0", "10/0"}},
       }) {
    const auto constant = [&, as = type](const std::string& text) { return enclose(text, '\'') + "::" + as; };
    std::vector<std::string> questions;
    std::vector<std::string> answers;
    for (const std::string& left : texts) {
      EXPECT_EQ(key(server.sql("SELECT " + constant(left))), key(left)) << left;
      for (const std::string& right : texts) {
        questions.push_back(fmt::format("{} < {}", constant(left), constant(right)));
        answers.emplace_back(key(left).value() < key(right).value() ? "t" : "f");
      }
    }
    EXPECT_EQ(join(answers, "|"), server.sql("SELECT " + join(questions, ", "))) << type;
  }
}

TEST(SortKeys, AreNotGuessed) {
  for (const char* text : {"", "25:00", "9", "9:00 CET", "13:00 pm"})
    EXPECT_FALSE(sort_key_of_zoned_time(text)) << text;
  for (const char* text : {"", "10", "1.5 months", "2 moons", "P1D"}) EXPECT_FALSE(sort_key_of_interval(text)) << text;
  for (const char* text : {"", "1,50", "9.005", "€9"}) EXPECT_FALSE(sort_key_of_money(text)) << text;
  for (const char* text : {"10.1", "10.0.0.1/33"}) EXPECT_FALSE(sort_key_of_address(text)) << text;
}

}  // namespace
}  // namespace redogate::test
