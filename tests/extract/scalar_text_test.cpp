// Stored values that no server at hand writes: older layouts, damage, and more depth than a stack has room for.
#include "extract/sources/postgres_wal/datum/scalar_text.h"

#include <gtest/gtest.h>

#include <vector>

namespace redogate::extract {
namespace {

constexpr Oid kTsquery = 3615;
constexpr Oid kJsonpath = 4072;
constexpr Oid kOfAnExtension = 20'000;

using Words = std::vector<std::uint32_t>;

std::string text_of(Oid type, std::string_view name, const Words& words) {
  ByteBuffer bytes;
  for (const std::uint32_t word : words) bytes.put(word);
  ByteReader stored{bytes.view()};
  std::string text;
  find_scalar_printer(type, name, *find_wal_version(15))(stored, text);
  return text;
}

TEST(ScalarText, OnlyAGeometryOfTheSecondVersionHasFurtherFlags) {
  const std::string empty_line = "0102000020E610000000000000";
  EXPECT_EQ(text_of(kOfAnExtension, "geometry", {0x10'E61000, 2, 0}), empty_line);
  EXPECT_EQ(text_of(kOfAnExtension, "geometry", {0x50'E61000, 1, 0, 2, 0}), empty_line);
}

TEST(ScalarText, AnExpressionMayHaveAnyDepth) {
  constexpr std::uint32_t kDepth = 200'000;
  Words words{kDepth + 1};
  for (std::uint32_t level = 0; level < kDepth; ++level) words.insert(words.end(), {0x0102, 1, 0});
  words.insert(words.end(), {1, 0, 1, 'a'});
  EXPECT_EQ(text_of(kTsquery, "tsquery", words), std::string(kDepth, '!') + "'a'");
}

TEST(ScalarText, DamageIsRefused) {
  EXPECT_THROW(text_of(kTsquery, "tsquery", {2, 0x0202, 0, 0, 1, 0, 1, 'a'}), Malformed);  // Its own left side.
  EXPECT_THROW(text_of(kTsquery, "tsquery", {1, 1, 0, 9, 'a'}), Malformed);
  EXPECT_THROW(text_of(kJsonpath, "jsonpath", {1, 99, 0}), Malformed);
  EXPECT_THROW(text_of(kJsonpath, "jsonpath", {1, 27, 0xFFFF'FFF8}), Malformed);
  for (const char* name :
       {"cube", "geometry", "halfvec", "hstore", "lquery", "ltree", "ltxtquery", "sparsevec", "vector"})
    EXPECT_THROW(text_of(kOfAnExtension, name, Words(8, 0xFFFF'FFFF)), Malformed) << name;
}

TEST(ScalarText, ANameCountsOnlyForAnExtensionsType) {
  EXPECT_EQ(find_scalar_printer(9'999, "vector", *find_wal_version(15)), nullptr);
  EXPECT_EQ(find_scalar_printer(kOfAnExtension, "money", *find_wal_version(15)), nullptr);
}

}  // namespace
}  // namespace redogate::extract
