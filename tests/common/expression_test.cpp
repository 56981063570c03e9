#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "common/change/value_text.h"
#include "common/mapping/decimal.h"
#include "common/params/expression.h"
#include "tests/support/target_bench.h"

namespace redogate::test {
namespace {

using testing::HasSubstr;

// Of an update of (id, n, s, nothing, gone) from (1, 5, 'old', NULL, ?) to (2, 7, ' Ça va ', NULL, unchanged).
std::string value_of(const std::string& text) {
  const TablePointer table = make_table("t", "Iittt", {"id", "n", "s", "nothing", "gone"});
  const std::string old_image = make_image(*table, {"1", "5", "old", "NULL", "ABSENT"});
  const std::string new_image = make_image(*table, {"2", "7", " Ça va ", "NULL", "UNCHANGED"});
  std::vector<Value> before;
  std::vector<Value> after;
  split_image(old_image, 5, before);
  split_image(new_image, 5, after);
  const Transaction transaction{{1, {4096}}, 77};
  try {
    const params::Statement statement = params::command_statement(text);
    params::Scanner in{statement};
    const Formula formula = compile(params::take_expression(in), *table, {"rep", "app", 15, true});
    in.expect_end();
    const Operand value =
        formula.evaluate({{&transaction}, {Operation::kUpdate, table.get(), old_image, new_image}, before, after});
    return value.present() ? value.text
                           : std::array{"", "NULL", "MISSING", "INVALID"}.at(static_cast<std::size_t>(value.state));
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(Expressions, GiveTheDocumentedValues) {
  for (const auto& [text, value] : std::vector<std::pair<std::string, std::string>>{
           {"1 + 2 * n - -1", "16"},
           {"@COMPUTE (0.1 + 0.20)", "0.30"},
           {"99999999999999999999 * 10", "999999999999999999990"},
           {"n / 2", "3.5"},
           {"-2 / 3", "-0.66666666666666666667"},
           {"n \\ 4", "3"},
           {"n / 0", "INVALID"},
           {"n = 7 OR n = 8 AND id = 9", "1"},
           {"n >= '7.0' AND n != 8 AND s <> 'x'", "1"},
           {"nothing = 'x'", "NULL"},
           {"gone = 'x'", "MISSING"},
           {"gone = @PRESENT AND gone = 'x'", "0"},
           {"gone = @ABSENT AND nothing = @NULL AND s <> @NULL", "1"},
           {"@IF (nothing = 'x', 1, 2)", "2"},
           {"@IF (n > 1, 'a', n / 0)", "a"},
           {"@CASE (n, 6, 'six', 7, 'seven')", "seven"},
           {"@CASE (n, 6, 'six')", "MISSING"},
           {"@EVAL (n > 9, 'large', n > 8, 'middling', 'small')", "small"},
           {"@VALONEOF (n, 1, 7.0)", "1"},
           {"@NUMSTR (' 012.50 ')", "12.50"},
           {"@NUMSTR (s)", "INVALID"},
           {"@STRCAT (@STRNUM (-n, RIGHTZERO, 4), @STRNUM (n, RIGHT, 2), @STRNUM (n, LEFTSPACE, 2), @STRNUM (n, LEFT))",
            "-007 77 7"},
           {"@STRNUM (100, RIGHT, 2)", "INVALID"},
           {"@STRCAT (s, nothing)", "NULL"},
           {"@STRCAT (nothing, gone)", "MISSING"},
           {"@STRCAT (@STREXT (s, 2, 3), @STRFIND (s, 'a', 4), @STRFIND (s, 'x'), @STRLEN (s))", "Ça607"},
           {"@STRSUB ('abba', 'a', 'b', 'b', 'a')", "baab"},
           {"@STRCAT (@STRUP ('é'), @STRLTRIM (s), @STRRTRIM (s), @STRTRIM (s))", "ÉÇa va  Ça vaÇa va"},
           {"@STRCAT (@STREQ ('a', 'a'), @STRCMP ('a', 'c'), @STRNCMP ('éa', 'éb', 1))", "1-10"},
           {"@COLTEST (gone, NULL, MISSING) + @COLTEST (nothing, PRESENT)", "1"},
           {"@COLSTAT (INVALID)", "INVALID"},
           {"@AFTER (n) - @BEFORE (N) + before.n", "7"},
           {"@DATE ('DD.MM.YYYY HH:MI', 'YYMMDD', '240229', 'HHMI', '2359')", "29.02.2024 23:59"},
           {"@DATE ('YYYY', 'YYYYMMDD', '20230229')", "INVALID"},
           {"@DATE ('SS.FFFFFF', 'YYYY-MM-DD:HH:MI:SS.FFFFFF', '2024-01-01 10:00:05.25+00')", "05.250000"},
           {"@DATEDIFF ('DD', '2024-02-28 23:00', '2024-03-01')", "2"},
           {"@DATEDIFF ('SS', '2024-01-01 01:00:00+01', '2024-01-01 00:01')", "60"},
           {"@DATENOW () > '2020-01-01'", "1"},
           {"@STRCAT (@RANGE (1, 3), @RANGE (2, 3), @RANGE (3, 3), @RANGE (1, 1, s))", "0101"},
           {"@GETENV ('GGHEADER', 'OPTYPE')", "PK UPDATE"},
           {"@STRCAT (@GETENV ('TRANSACTION', 'CSN'), @GETENV ('TRANSACTION', 'XID'), @GETENV ('DBENVIRONMENT', "
            "'DBNAME'))",
            "409677app"},
           {"@TOKEN ('none')", "MISSING"},
       }) {
    EXPECT_EQ(value_of(text), value) << text;
  }
}

TEST(Expressions, MistakesAreFoundBeforeAnyRow) {
  std::string chain = "1";
  while (chain.size() < 3000) chain += "+1";
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"m + 1", "has no column m"},
           {"s = \"x\"", "single quotes"},
           {"s + 1", "@NUMSTR converts it"},
           {"n = 'seven'", "a number is needed"},
           {"@DATENOW () > 'soon'", "a date is needed"},
           {"@IF (s, 1, 2)", "a number is needed"},
           {"@DATE ('MON', 'YYYY', s)", "formats"},
           {"@RANGE (4, 3)", "from 1 to"},
           {"@COLTEST (s, EMPTY)", "one of PRESENT"},
           {chain, "limit of 1000 operators"},
       }) {
    EXPECT_THAT(value_of(text), HasSubstr(message)) << text;
  }
}

TEST(Expressions, ArithmeticAgreesWithTheServer) {
  const Database server = Cluster::shared_source().admin();
  std::mt19937_64 dice{1};
  const auto number = [&] {
    return fmt::format("{}{}e{}", dice() % 2 == 0 ? "-" : "", 1 + (dice() >> dice() % 64),
                       static_cast<int>(dice() % 30) - 20);
  };
  for (int round = 0; round < 200; ++round) {
    const std::string left = number();
    const std::string right = number();
    const char sign = "+-*\\"[round % 4];
    ByteBuffer image;
    ASSERT_TRUE(put_numeric_value(compute(sign, left, right).value(), image));
    EXPECT_EQ(value_text(ValueType::kNumeric, ImageReader{image.view()}.next().bytes),
              server.sql(fmt::format("SELECT '{}'::numeric {} '{}'", left, sign == '\\' ? '%' : sign, right)));
  }
}

}  // namespace
}  // namespace redogate::test
