#include "common/mapping/value_order.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "common/base/text.h"

namespace redogate {
namespace {

SortKey text_as_key(std::string_view text) { return std::string{text}; }

ValueOrder hex_order(std::string type, std::size_t digits) {
  return {std::move(type), [digits](std::string_view text) { return sort_key_of_hex(text, digits); },
          fmt::format("{} hexadecimal digits", digits)};
}

ValueOrder enum_order(const TypeNode& type) {
  std::map<std::string, std::string, std::less<>> places;
  for (const std::string& label : type.labels) places.emplace(label, fmt::format("{:010}", places.size()));
  const std::string name = to_string(TableName{type.schema, type.name});
  if (places.empty()) return {name, text_as_key, "", false};
  const auto key = [places = std::move(places)](std::string_view text) {
    const auto found = places.find(text);
    return found == places.end() ? std::nullopt : SortKey{found->second};
  };
  return {name, key, fmt::format("one of its labels: {:.200}", join(type.labels, ", "))};
}

// How other letters fold depends on the source's locale.
ValueOrder citext_order() {
  const auto is_ascii = [](std::string_view text) {
    return std::ranges::all_of(text, [](char c) { return (c & 0x80) == 0; });
  };
  return {"citext", [](std::string_view text) { return SortKey{to_lower(text)}; }, "ASCII characters only", true,
          is_ascii};
}

ValueOrder order_of_printed_type(const ColumnDefinition& column) {
  const TypeNode type = column.shape.empty() ? TypeNode{.name = column.type_name} : column.shape.back();
  const std::string& name = type.name;
  if (type.kind == TypeKind::kEnum) return enum_order(type);
  if (type.kind != TypeKind::kScalar) return {column.type_name};
  if (name == "inet" || name == "cidr") return {"inet", sort_key_of_address, "an address such as '10.0.0.0/8'"};
  if (name == "macaddr") return hex_order(name, 12);
  if (name == "macaddr8") return hex_order(name, 16);
  if (name == "bit" || name == "varbit") return {"bit", sort_key_of_bits, "bits such as '0101'"};
  if (name == "pg_lsn") return {name, sort_key_of_lsn, "a position such as '0/1A01060'"};
  if (name == "citext") return citext_order();
  if (name == "money" && column.type_modifier == ColumnDefinition::kOtherCurrency) return {name};
  if (name == "money")
    return {.type = name, .sort_key = sort_key_of_money, .constants = "an amount such as 9.50", .takes_numbers = true};
  if (name == "xid" || name == "xid8" || name == "cid")
    return {name, sort_key_of_unsigned, "a whole number", name == "xid8", nullptr, true};
  // Release 0.1.0 wrote no shapes, so in its trails this may be an enum.
  if (name == "ltree" || column.shape.empty()) return {name, text_as_key, "", false};
  return {name};
}

ValueOrder padded_text_order() {
  const auto key = [](std::string_view text) { return SortKey{text.substr(0, text.find_last_not_of(' ') + 1)}; };
  return {.type = "character", .sort_key = key, .is_only_for_constants = true};
}

}  // namespace

std::shared_ptr<const ValueOrder> value_order_of(const ColumnDefinition& column) {
  const auto shared = [](ValueOrder order) { return std::make_shared<const ValueOrder>(std::move(order)); };
  switch (column.type) {
    using enum ValueType;
    case kTime: return shared({"time", sort_key_of_time, "a time such as '09:30:00'"});
    case kTimeTz: return shared({"timetz", sort_key_of_zoned_time, "a time such as '09:30:00+01'"});
    case kInterval: return shared({"interval", sort_key_of_interval, "an interval such as '2 days 3 hours'"});
    case kUuid: return shared(hex_order("uuid", 32));
    case kBytea: return shared({"bytea", sort_key_of_bytes, "bytes such as '\\x00ff'"});
    case kBpchar: return shared(padded_text_order());
    case kJson: return shared({"json"});
    case kJsonb: return shared({"jsonb"});
    case kOutputText: return shared(order_of_printed_type(column));
    default: return nullptr;
  }
}

}  // namespace redogate
