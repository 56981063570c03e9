#include "extract/sources/postgres_wal/datum/exact_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <span>

#include "common/base/text.h"
#include "common/change/nested_text.h"
#include "extract/sources/postgres_wal/datum/text_search.h"

namespace redogate::extract {
namespace {

bool is_inexact(const TypeNode& type) { return type.schema.empty() && (type.name == "xml" || type.name == "tsquery"); }

// A text[] with each inexact value inside `value`, in the order of its text. Empty if the type has none.
std::string inexact_values(const TypeShape& shape, const TypeNode& type, const std::string& value, int depth) {
  if (is_inexact(type)) {
    return fmt::format(type.name == "xml" ? fmt::runtime("array_remove(ARRAY[({})::text], NULL)")
                                          : fmt::runtime("array_remove(ARRAY[encode(tsquerysend({}), 'hex')], NULL)"),
                       value);
  }
  const std::string member = fmt::format("m{}.member", depth);
  std::vector<std::string> lists;
  const auto add = [&](const TypeNode::Part& part, const std::string& expression) {
    if (std::string list = inexact_values(shape, shape[part.type], expression, depth + 1); !list.empty())
      lists.push_back(std::move(list));
  };
  const bool is_collection = type.kind == TypeKind::kArray || type.kind == TypeKind::kMultirange;
  for (const TypeNode::Part& part : type.parts) {
    if (type.kind == TypeKind::kComposite) {
      add(part, fmt::format("({}).{}", value, enclose(part.name, '"')));
    } else if (type.kind == TypeKind::kArray) {
      add(part, member);
    } else {
      for (const char* end : {"lower", "upper"}) add(part, fmt::format("{}({})", end, is_collection ? member : value));
    }
  }
  std::string all = join(lists, " || ");
  if (!is_collection || lists.empty()) return all;
  return fmt::format("ARRAY(SELECT unnest({}) FROM (SELECT unnest({}) AS member) m{})", all, value, depth);
}

std::string from_hex(std::string_view digits) {
  std::string bytes;
  for (; digits.size() >= 2; digits.remove_prefix(2)) {
    std::uint8_t byte = 0;
    std::from_chars(digits.data(), digits.data() + 2, byte, 16);
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

void put_in_place(const TypeShape& shape, const TypeNode& type, std::string& text,
                  std::span<const NestedText::Part>& exact) {
  if (is_inexact(type)) {
    if (exact.empty()) throw Malformed{"the server sent too few values of xml or tsquery"};
    const std::string fetched = exact.front().value_or("");
    text = type.name == "xml" ? fetched : regrouped_tsquery(text, from_hex(fetched));
    exact = exact.subspan(1);
  } else if (!type.parts.empty()) {
    NestedText value{shape, type, text};
    for (std::size_t place = 0; place < value.parts.size(); ++place) {
      if (auto& part = value.parts[place]) put_in_place(shape, type_of_part(shape, type, place), *part, exact);
    }
    text = value.text();
  }
}

}  // namespace

bool prints_inexactly(const ColumnDefinition& column) { return std::ranges::any_of(column.shape, is_inexact); }

std::string exact_text_expression(const ColumnDefinition& column) {
  const std::string name = enclose(column.name, '"');
  return fmt::format("CASE WHEN num_nulls({0}) = 0 THEN (ARRAY[format('%s', {0})] || {1})::text END", name,
                     inexact_values(column.shape, column.shape.back(), name, 0));
}

std::string exact_text(const ColumnDefinition& column, Bytes fetched) {
  const NestedText list{TypeKind::kArray, fetched};
  if (list.parts.empty()) throw Malformed{"the server sent no text for a value"};
  std::string text = list.parts.front().value_or("");
  std::span exact = std::span{list.parts}.subspan(1);
  put_in_place(column.shape, column.shape.back(), text, exact);
  return text;
}

}  // namespace redogate::extract
