// The syntax of the expressions in COLMAP, FILTER, TOKENS and WHERE. Each function takes one, or throws.
#pragma once

#include "common/mapping/rules.h"
#include "common/params/scanner.h"

namespace redogate::params {

inline constexpr int kDeepestExpression = 64;
inline constexpr int kMostOperators = 1000;

Expression take_expression(Scanner& in);
Expression take_condition(Scanner& in);  // Of WHERE: comparisons, with no arithmetic and no functions.

}  // namespace redogate::params
