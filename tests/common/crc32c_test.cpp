#include "common/base/crc32c.h"

#include <gtest/gtest.h>

#include <random>

namespace redogate {
namespace {

TEST(Checksums, OfEveryLengthAreThoseOfOneByteAtATime) {
  EXPECT_EQ(crc32c("123456789"), 0xE3069283);
  std::mt19937 dice{1};
  std::string bytes;
  for (std::uint32_t bytewise = 0; bytes.size() < 600;) {
    bytes += static_cast<char>(dice());
    bytewise = crc32c(Bytes{bytes}.substr(bytes.size() - 1), bytewise);
    const std::size_t cut = dice() % bytes.size();
    EXPECT_EQ(crc32c(bytes), bytewise);
    EXPECT_EQ(crc32c_of_both(Bytes{bytes}.substr(0, cut), Bytes{bytes}.substr(cut)), bytewise);
  }
}

}  // namespace
}  // namespace redogate
