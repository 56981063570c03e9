// What a column's values need on their way into a column of another type: a test that the target will not alter them,
// and each composite's fields in the target's order.
#pragma once

#include "common/change/table_definition.h"

namespace redogate::replicat {

class ValueFit {
 public:
  ValueFit() = default;
  // `column` is the target's, as messages name it.
  ValueFit(const ColumnDefinition& source, const TypeShape& target, std::int32_t modifier, bool has_finite_intervals,
           std::string column);

  bool tests() const { return rule_ != nullptr; }
  bool respells() const { return respells_; }
  bool must_print_back() const { return must_print_back_; }  // The server has to test that.

  // Turns the source's text of a value into what the target is to read. Throws Refusal.
  void adapt(std::string& text) const;
  [[noreturn]] void refuse(std::string_view text) const;

 private:
  struct Rule;
  class RuleMaker;
  void adapt(const Rule& rule, std::string& text) const;

  std::shared_ptr<const Rule> rule_;
  bool respells_ = false;
  bool must_print_back_ = false;
  std::string column_;
};

}  // namespace redogate::replicat
