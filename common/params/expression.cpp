#include "common/params/expression.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "common/base/text.h"

namespace redogate::params {
namespace {

constexpr std::size_t kAny = SIZE_MAX;

struct Function {
  std::string_view name;
  std::size_t fewest_arguments;
  std::size_t most_arguments;
};

constexpr auto kFunctions = std::to_array<Function>({
    {"AFTER", 1, 1},    {"BEFORE", 1, 1},  {"CASE", 3, kAny},  {"COLSTAT", 1, 1},     {"COLTEST", 2, 5},
    {"COMPUTE", 1, 1},  {"DATE", 3, kAny}, {"DATEDIFF", 3, 3}, {"DATENOW", 0, 0},     {"EVAL", 2, kAny},
    {"GETENV", 2, 2},   {"IF", 3, 3},      {"NUMSTR", 1, 1},   {"RANGE", 2, kAny},    {"STRCAT", 1, kAny},
    {"STRCMP", 2, 2},   {"STREQ", 2, 2},   {"STREXT", 3, 3},   {"STRFIND", 2, 3},     {"STRLEN", 1, 1},
    {"STRLTRIM", 1, 1}, {"STRNCMP", 3, 3}, {"STRNUM", 2, 3},   {"STRRTRIM", 1, 1},    {"STRSUB", 3, kAny},
    {"STRTRIM", 1, 1},  {"STRUP", 1, 1},   {"TOKEN", 1, 1},    {"VALONEOF", 2, kAny},
});

struct Area {
  std::string_view name;
  std::string_view keys;  // With a blank on either side of each.
};

constexpr auto kAreas = std::to_array<Area>({
    {"GGHEADER", " OPTYPE COMMITTIMESTAMP TABLENAME BEFOREAFTERINDICATOR TRANSACTIONINDICATOR LOGRBA LOGPOSITION "},
    {"TRANSACTION", " CSN XID TRANSACTIONID "},
    {"RECORD", " FILESEQNO FILERBA "},
    {"LASTERR", " DBERRNUM DBERRMSG OPTYPE ERRTYPE "},
    {"GGENVIRONMENT", " GROUPNAME HOSTNAME OSUSERNAME "},
    {"DBENVIRONMENT", " DBNAME DBVERSION "},
});

class ExpressionReader {
 public:
  ExpressionReader(Scanner& in, bool only_comparisons) : in_{in}, only_comparisons_{only_comparisons} {}

  // Precedence makes no difference to whether an expression is well formed.
  void take() {
    if (++depth_ > kDeepestExpression) {
      throw in_.error(fmt::format("an expression is nested more than the limit of {} deep", kDeepestExpression));
    }
    do {
      take_operand();
    } while (take_operator());
    --depth_;
  }

 private:
  bool take_operator() {
    for (const std::string_view comparison : {"<>", "<=", ">=", "!=", "=", "<", ">", "AND", "OR"}) {
      if (in_.accept_without_comma(comparison)) return true;
    }
    const Place start = in_.place_without_comma();
    for (const std::string_view arithmetic : {"+", "-", "*", "/", "\\"}) {
      if (!in_.accept_without_comma(arithmetic)) continue;
      if (only_comparisons_) throw in_.error(start, "WHERE has no arithmetic: use FILTER");
      return true;
    }
    return false;
  }

  void take_operand() {
    while (in_.accept_without_comma("-") || in_.accept_without_comma("+")) continue;
    const Place start = in_.place();
    if (in_.accept('(')) {
      take();
      in_.expect(')');
    } else if (in_.accept('@')) {
      take_function(start);
    } else if (in_.at_quote()) {
      in_.word("a literal");
    } else if (in_.at_number()) {
      in_.decimal("an expression");
    } else {
      in_.identifier("a column, a number, a literal or a function", ".");
    }
  }

  void take_function(Place start) {
    const std::string name = to_upper(in_.identifier("a function's name"));
    if (name == "NULL" || name == "PRESENT" || name == "ABSENT") return;
    if (name == "GETVAL")
      throw in_.error(start, "@GETVAL is refused: it adds data from SQLEXEC, which Redogate does not run");
    const auto function = std::ranges::find(kFunctions, name, &Function::name);
    if (function == kFunctions.end()) {
      std::array<std::string_view, kFunctions.size()> names;
      std::ranges::transform(kFunctions, names.begin(), &Function::name);
      const auto nearest = nearest_word(name, names);
      throw in_.error(start, fmt::format("unknown function @{}{}", name.substr(0, 64),
                                         nearest ? fmt::format("; did you mean @{}?", *nearest) : ""));
    }
    if (only_comparisons_) throw in_.error(start, fmt::format("WHERE has no functions such as @{}: use FILTER", name));
    in_.expect('(');
    if (name == "GETENV") return take_environment_key();
    std::size_t count = 0;
    for (; !in_.accept(')'); ++count) take();
    if (count < function->fewest_arguments || count > function->most_arguments) {
      const bool few = count < function->fewest_arguments;
      throw in_.error(start, fmt::format("@{} takes at {} {} argument(s), not {}", name, few ? "least" : "most",
                                         few ? function->fewest_arguments : function->most_arguments, count));
    }
  }

  void take_environment_key() {
    const auto quoted_name = [&](std::string_view what) {
      if (!in_.at_quote()) throw in_.unexpected(fmt::format("{} of @GETENV, in quotes", what));
      return to_upper(in_.word(what)).substr(0, 64);
    };
    const Place area_place = in_.place();
    const std::string name = quoted_name("an area");
    const auto area = std::ranges::find(kAreas, name, &Area::name);
    if (area == kAreas.end()) throw in_.error(area_place, fmt::format("@GETENV has no area {}", name));
    const Place key_place = in_.place();
    if (const std::string key = quoted_name("a key"); area->keys.find(' ' + key + ' ') == std::string::npos) {
      throw in_.error(key_place,
                      fmt::format("@GETENV cannot give {}: of {} the log has only {}", key, name, trim(area->keys)));
    }
    in_.expect(')');
  }

  Scanner& in_;
  bool only_comparisons_;
  int depth_ = 0;
};

}  // namespace

void take_expression(Scanner& in) { ExpressionReader{in, false}.take(); }
void take_condition(Scanner& in) { ExpressionReader{in, true}.take(); }

}  // namespace redogate::params
