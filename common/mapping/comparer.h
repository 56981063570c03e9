// Compares the arguments of an operator or a function by their values, as PostgreSQL would.
#pragma once

#include "common/mapping/call.h"

namespace redogate {

class Comparer {
 public:
  Comparer() = default;
  // Compiles the arguments at `places` into `compiled`. Throws if they cannot be compared rightly.
  Comparer(const FunctionCall& call, const std::vector<std::size_t>& places, bool asks_order,
           std::vector<Formula>& compiled);

  // Below, at or above zero. Nothing if one of them is no value of the type.
  std::optional<int> operator()(const std::string& left, const std::string& right) const;

 private:
  void check_argument(const FunctionCall& call, std::size_t place, const Formula& argument) const;

  Formula::Type type_ = Formula::Type::kText;
  std::shared_ptr<const ValueOrder> order_;
};

}  // namespace redogate
