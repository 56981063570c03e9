#include "replicat/targets/postgres/value_fit.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "common/base/text.h"
#include "common/change/nested_text.h"
#include "replicat/targets/interface/binding.h"
#include "replicat/targets/postgres/scalar_fit.h"

namespace redogate::replicat {
namespace {

using Test = ScalarFit::Test;

// All that the name tells of a type that the trail has no shape for.
TypeShape shape_by_name(std::string_view name) {
  if (!name.ends_with("[]")) return {TypeNode{TypeKind::kScalar, std::string{name}}};
  name.remove_suffix(2);
  return {TypeNode{TypeKind::kScalar, std::string{name}, "", name == "box" ? ';' : ','},
          TypeNode{TypeKind::kArray, "", "", ',', {TypeNode::Part{}}}};
}

bool is_discrete(const TypeNode& range) {
  return range.schema.empty() && (range.name.starts_with("int") || range.name.starts_with("date"));
}

// For each of the target's fields, the source's of that name: exactly, or else ignoring case.
std::vector<std::optional<std::size_t>> pair_fields(const TypeNode& source, const TypeNode& target) {
  std::vector<std::optional<std::size_t>> places(target.parts.size());
  for (const bool exactly : {true, false}) {
    for (std::size_t from = 0; from < source.parts.size(); ++from) {
      for (std::size_t to = 0; to < places.size(); ++to) {
        const std::string& ours = source.parts[from].name;
        const std::string& theirs = target.parts[to].name;
        const bool is_alike = exactly ? ours == theirs : equal_ignoring_case(ours, theirs);
        if (is_alike && !places[to] && std::ranges::count(places, std::optional{from}) == 0) places[to] = from;
      }
    }
  }
  return places;
}

}  // namespace

// Null stands for one that has nothing to do.
struct ValueFit::Rule {
  struct Part {
    std::optional<std::size_t> from;  // Of a field: its place in the source's.
    std::shared_ptr<const Rule> rule;
  };

  ScalarFit scalar{};
  TypeKind kind = TypeKind::kScalar;
  char delimiter = ',';
  std::vector<Part> parts{};
  std::string lack{};  // If the target's type lacks a field.
};

class ValueFit::RuleMaker {
 public:
  using Pointer = std::shared_ptr<const Rule>;

  RuleMaker(const ColumnDefinition& column, const TypeShape& target, ValueFit& fit)
      : column_{column},
        source_{column.shape.empty() ? shape_by_name(column.type_name) : column.shape},
        target_{target},
        fit_{fit} {}

  Pointer whole(std::int32_t modifier) {
    return rule_for({"", static_cast<std::uint32_t>(source_.size() - 1), column_.type_modifier},
                    {"", static_cast<std::uint32_t>(target_.size() - 1), modifier});
  }

  Pointer scalar(ScalarFit test) {
    fit_.respells_ |= test.test == Test::kWhole;
    if (test.test == Test::kAlways || (column_.converted && test.test != Test::kWhole)) return nullptr;
    fit_.must_print_back_ |= test.test == Test::kPrintsBack;
    return test.test == Test::kPrintsBack ? nullptr : std::make_shared<const Rule>(Rule{test});
  }

 private:
  Pointer rule_for(const TypeNode::Part& from, const TypeNode::Part& to) {
    const auto [entry, is_new] = made_.try_emplace({from.type, from.modifier, to.type, to.modifier});
    if (is_new) entry->second = make(source_[from.type], from.modifier, target_[to.type], to.modifier);
    return entry->second;
  }

  Pointer make(const TypeNode& source, std::int32_t source_modifier, const TypeNode& target, std::int32_t modifier) {
    if (target.kind == TypeKind::kEnum) return nullptr;
    if (source.kind != target.kind || !has_parts(target)) {
      const bool is_same = column_.shape.empty() && source.name == display_name(target.name);
      return scalar(
          ScalarFit::between({is_same ? target.name : source.name, source_modifier}, {target.name, modifier}));
    }
    if (target.kind == TypeKind::kComposite) return for_fields(source, target);
    TypeNode::Part from = source.parts.front();
    TypeNode::Part to = target.parts.front();
    from.modifier = std::max(from.modifier, source_modifier);
    to.modifier = std::max(to.modifier, modifier);
    const char delimiter = source_[from.type].delimiter;
    if (target.kind == TypeKind::kArray && delimiter != target_[to.type].delimiter) return scalar({Test::kNever});
    // Such a range moves its bounds, as from [1,2] to [1,3).
    if (target.kind != TypeKind::kArray && is_discrete(target) && !is_discrete(source)) scalar({Test::kPrintsBack});
    Pointer part = rule_for(from, to);
    if (!part) return nullptr;
    return std::make_shared<const Rule>(Rule{{}, target.kind, delimiter, {{std::nullopt, std::move(part)}}});
  }

  // Under a COLMAP, a field that has no namesake goes to the one in its place if that is free, or else nowhere.
  Pointer for_fields(const TypeNode& source, const TypeNode& target) {
    Rule rule{.kind = TypeKind::kComposite};
    std::vector<std::optional<std::size_t>> places = pair_fields(source, target);
    for (std::size_t from = 0; from < source.parts.size(); ++from) {
      if (std::ranges::count(places, std::optional{from}) != 0) continue;
      if (!column_.converted) {
        rule.lack = fmt::format("its type {} has no field {}", to_string(TableName{target.schema, target.name}),
                                display_name(source.parts[from].name));
      } else if (from < places.size() && !places[from]) {
        places[from] = from;
      }
    }
    bool is_in_order = places.size() == source.parts.size();
    for (std::size_t to = 0; to < places.size(); ++to) {
      const std::optional<std::size_t> from = places[to];
      rule.parts.push_back({from, from ? rule_for(source.parts[*from], target.parts[to]) : nullptr});
      is_in_order &= from == to;
    }
    fit_.respells_ |= !is_in_order;
    if (is_in_order && std::ranges::none_of(rule.parts, [](const Rule::Part& part) { return part.rule != nullptr; }))
      return nullptr;
    return std::make_shared<const Rule>(std::move(rule));
  }

  const ColumnDefinition& column_;
  TypeShape source_;
  const TypeShape& target_;
  ValueFit& fit_;
  std::map<std::tuple<std::uint32_t, std::int32_t, std::uint32_t, std::int32_t>, Pointer> made_;
};

ValueFit::ValueFit(const ColumnDefinition& source, const TypeShape& target, std::int32_t modifier,
                   bool has_finite_intervals, std::string column)
    : column_{std::move(column)} {
  RuleMaker maker{source, target, *this};
  rule_ = maker.whole(modifier);
  // The same bytes are infinity to a server that has it, and the largest finite interval to one that has not.
  if (source.type == ValueType::kInterval && target.back().name == "interval" && source.finite != has_finite_intervals)
    rule_ = maker.scalar({Test::kFinite});
}

void ValueFit::adapt(std::string& text) const {
  if (rule_) adapt(*rule_, text);
}

void ValueFit::refuse(std::string_view text) const { throw altered_value(column_, text); }

void ValueFit::adapt(const Rule& rule, std::string& text) const {
  if (rule.kind == TypeKind::kScalar) {
    if (!rule.scalar.takes(text)) refuse(text);
    return;
  }
  if (!rule.lack.empty()) {
    throw Refusal{fmt::format("{} cannot take the value, as {}; add that with ALTER TYPE", column_, rule.lack), false,
                  Refusal::kAlteredValue};
  }
  NestedText value{rule.kind, text, rule.delimiter};
  const bool is_composite = rule.kind == TypeKind::kComposite;
  if (is_composite) {
    std::vector<NestedText::Part> fields(rule.parts.size());
    for (std::size_t to = 0; to < fields.size(); ++to) {
      const std::optional<std::size_t> from = rule.parts[to].from;
      if (from && *from < value.parts.size()) fields[to] = std::move(value.parts[*from]);
    }
    value.parts = std::move(fields);
  }
  for (std::size_t place = 0; place < value.parts.size(); ++place) {
    const Rule* own = rule.parts[is_composite ? place : 0].rule.get();
    if (NestedText::Part& part = value.parts[place]; own != nullptr && part) adapt(*own, *part);
  }
  if (respells_) text = value.text();
}

}  // namespace redogate::replicat
