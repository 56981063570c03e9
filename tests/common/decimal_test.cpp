#include "common/mapping/decimal.h"

#include <gtest/gtest.h>

namespace redogate::test {
namespace {

TEST(Decimal, TwosComplementIsAsShortAsCanBe) {
  using namespace std::string_literals;
  for (const auto& [text, bytes] : {std::pair{"0", "\x00"s},
                                    {"-00", "\x00"s},
                                    {"0127", "\x7F"s},
                                    {"128", "\x00\x80"s},
                                    {"-1", "\xFF"s},
                                    {"-128", "\x80"s},
                                    {"-129", "\xFF\x7F"s},
                                    {"18446744073709551616", "\x01" + std::string(8, '\0')}})
    EXPECT_EQ(twos_complement_bytes(text), bytes) << text;
  EXPECT_EQ(twos_complement_bytes("1.5"), std::nullopt);
}

}  // namespace
}  // namespace redogate::test
