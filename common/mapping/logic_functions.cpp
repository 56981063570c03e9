// Operators, and the functions that choose.
#include <fmt/core.h>

#include "common/mapping/call.h"
#include "common/mapping/comparer.h"
#include "common/mapping/decimal.h"

namespace redogate {
namespace {

using Type = Formula::Type;
using State = Operand::State;
using Texts = std::span<const std::string>;
using Formulas = std::shared_ptr<const std::vector<Formula>>;

Formulas share(std::vector<Formula> formulas) {
  return std::make_shared<const std::vector<Formula>>(std::move(formulas));
}

Formula state_test(const FunctionCall& call) {
  const bool is_equality = call.name() == "=";
  if (!is_equality && call.name() != "<>") throw call.mistake("cannot test for @" + call[1].text);
  const Formulas tested = share({call.argument(0)});
  return made_of(*tested, Type::kNumber, [tested, is_equality, state = call[1].text](const Subject& subject) {
    Operand value = tested->front().evaluate(subject);
    if (value.state == State::kInvalid || (state == "NULL" && value.state == State::kMissing)) return value;
    const bool holds =
        state == "NULL" ? value.state == State::kNull : (value.state == State::kMissing) == (state == "ABSENT");
    return Operand::truth(holds == is_equality);
  });
}

Formula comparison(const FunctionCall& call) {
  if (call[1].kind == Expression::Kind::kState) return state_test(call);
  std::vector<Formula> sides(2);
  const Comparer compare{call, {0, 1}, call.name() != "=" && call.name() != "<>", sides};
  return strict(std::move(sides), Type::kNumber, [compare, sign = call.name()](Texts values) {
    const auto order = compare(values[0], values[1]);
    if (!order) return Operand::invalid(fmt::format("'{:.60}' and '{:.60}' cannot be compared", values[0], values[1]));
    return Operand::truth(sign.find(*order < 0 ? '<' : *order > 0 ? '>' : '=') != std::string::npos);
  });
}

// One side that settles the matter does so whatever state the other is in.
Formula conjunction(const FunctionCall& call) {
  const Formulas sides = share(call.arguments({Type::kNumber}));
  return made_of(*sides, Type::kNumber, [sides, settles = call.name() == "OR"](const Subject& subject) {
    Operand worst = Operand::truth(!settles);
    for (const Formula& side : *sides) {
      Operand value = side.evaluate(subject);
      if (value.present() && value.is_true() == settles) return Operand::truth(settles);
      if (value.state > worst.state) worst = std::move(value);
    }
    return worst;
  });
}

Formula arithmetic(const FunctionCall& call) {
  return strict(call.arguments({Type::kNumber}), Type::kNumber, [sign = call.name().front()](Texts values) {
    auto result = compute(sign, values[0], values[1]);
    return result ? Operand::of(std::move(*result))
                  : Operand::invalid(fmt::format("{:.60} {} {:.60} has no value", values[0], sign, values[1]));
  });
}

// IF, EVAL and CASE: pairs of a test and a result, and then perhaps a default. CASE has the value to test first.
Formula choice(const FunctionCall& call) {
  const std::size_t first = call.name() == "CASE" ? 1 : 0;
  std::vector<Formula> compiled(call.size());
  std::vector<std::size_t> compared{0};
  Type type = Type::kAny;
  std::shared_ptr<const ValueOrder> order;
  for (std::size_t place = first; place < call.size(); ++place) {
    const bool is_test = (place - first) % 2 == 0 && place + 1 < call.size();
    if (is_test && first == 1) {
      compared.push_back(place);
      continue;
    }
    compiled[place] = call.argument(place, is_test ? Type::kNumber : Type::kAny);
    if (!is_test && !order) order = compiled[place].order;
    if (!is_test && compiled[place].type != Type::kAny)
      type = type == Type::kAny || type == compiled[place].type ? compiled[place].type : Type::kText;
  }
  const Comparer compare = first == 1 ? Comparer{call, compared, false, compiled} : Comparer{};
  // A choice by more than the row, as by the operation, says nothing of what the row's value is.
  bool is_by_row = first == 0 || !compiled.front().transient;
  for (std::size_t place = first; place + 1 < compiled.size(); place += 2) is_by_row &= !compiled[place].transient;
  const Formulas parts = share(std::move(compiled));
  Formula chosen = made_of(*parts, type, [parts, first, compare, is_by_row](const Subject& subject) {
    Operand value = first == 1 ? parts->front().evaluate(subject) : Operand{};
    if (value.state > State::kNull) return value;
    std::size_t place = first;
    for (; place + 1 < parts->size(); place += 2) {
      Operand test = (*parts)[place].evaluate(subject);
      if (test.state > State::kNull) return test;
      if (first == 1 ? value.present() && test.present() && compare(value.text, test.text) == 0 : test.is_true())
        return (*parts)[place + 1].evaluate(subject);
    }
    if (place < parts->size()) return parts->back().evaluate(subject);
    return is_by_row ? Operand::none() : Operand{State::kMissing};
  });
  chosen.order = order;
  return chosen;
}

Formula value_one_of(const FunctionCall& call) {
  std::vector<Formula> values(call.size());
  std::vector<std::size_t> places(call.size());
  for (std::size_t place = 0; place < places.size(); ++place) places[place] = place;
  const Comparer compare{call, places, false, values};
  return strict(std::move(values), Type::kNumber, [compare](Texts texts) {
    const auto is_it = [&](const std::string& other) { return compare(texts[0], other) == 0; };
    return Operand::truth(std::ranges::any_of(texts.subspan(1), is_it));
  });
}

State state_named(const std::string& word) {
  return word == "PRESENT"   ? State::kPresent
         : word == "NULL"    ? State::kNull
         : word == "MISSING" ? State::kMissing
                             : State::kInvalid;
}

Formula column_test(const FunctionCall& call) {
  std::set<State> states;
  for (std::size_t place = 1; place < call.size(); ++place)
    states.insert(state_named(call.word(place, {"PRESENT", "NULL", "MISSING", "INVALID"})));
  const Formulas tested = share({call.argument(0)});
  return made_of(*tested, Type::kNumber, [tested, states](const Subject& subject) {
    return Operand::truth(states.contains(tested->front().evaluate(subject).state));
  });
}

}  // namespace

std::optional<Formula> compile_logic_function(const FunctionCall& call) {
  const std::string& name = call.name();
  if (name == "AND" || name == "OR") return conjunction(call);
  if (name.find_first_of("<=>") == 0) return comparison(call);
  if (name.size() == 1) return arithmetic(call);
  if (name == "COMPUTE") return call.argument(0, Type::kNumber);
  if (name == "IF" || name == "EVAL" || name == "CASE") return choice(call);
  if (name == "VALONEOF") return value_one_of(call);
  if (name == "COLTEST") return column_test(call);
  if (name != "COLSTAT") return std::nullopt;
  const State state = state_named(call.word(0, {"NULL", "MISSING", "INVALID"}));
  return Formula{Type::kAny, [state](const Subject& /*subject*/) {
                   return Operand{state, state == State::kInvalid ? "@COLSTAT says so" : ""};
                 }};
}

}  // namespace redogate
