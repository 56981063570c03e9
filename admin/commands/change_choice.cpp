#include "admin/commands/change_choice.h"

#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "common/change/row_image.h"
#include "common/change/value_text.h"
#include "common/mapping/decimal.h"

namespace redogate::admin {
namespace {

constexpr auto kOperationWords =
    std::to_array<std::string_view>({"INSERT", "UPDATE", "DELETE", "TRUNCATE", "DDL", "SEQUENCE", "LOB"});

CommitPoint take_point(params::Scanner& in, std::string_view owner) {
  if (in.accept("CSN")) return {.csn = in.csn()};
  return {.time = in.date_and_time(owner)};
}

std::string take_value(params::Scanner& in) {
  return in.at_quote() ? in.word("a value") : in.identifier("a value; put it in single quotes", "+-.:/@");
}

std::optional<std::string> take_value_or_null(params::Scanner& in) {
  return in.accept("NULL") ? std::nullopt : std::optional{take_value(in)};
}

bool is_equal(const ColumnDefinition& column, Value value, const std::optional<std::string>& wanted) {
  if (!wanted || !value.present()) return !wanted && value.state == ValueState::kNull;
  const std::string text = value_text(column.type, value.bytes);
  switch (column.type) {
    using enum ValueType;
    case kNumeric:
    case kFloat4:
    case kFloat8: return compare_numbers(text, *wanted) == 0;
    case kBool:
      return equal_ignoring_case(*wanted, text) || equal_ignoring_case(*wanted, text == "t" ? "true" : "false");
    case kTimestamp:
    case kTimestampTz:
      return text == *wanted || (parse_local_time(*wanted) && parse_local_time(text) == parse_local_time(*wanted));
    case kUuid: return equal_ignoring_case(text, *wanted);
    case kBpchar: return trim(text) == trim(*wanted);
    default: return text == *wanted;
  }
}

std::vector<std::size_t> key_in_order(const TableDefinition& table) {
  std::vector<std::size_t> key;
  for (std::size_t place = 0; place < table.columns.size(); ++place) {
    if (table.columns[place].key) key.push_back(place);
  }
  std::ranges::stable_sort(key, {}, [&](std::size_t place) { return table.columns[place].key_rank; });
  return key;
}

// All that is asked for has to be in one image, the old or the new.
bool image_has(const ChangeChoice& choice, const TableDefinition& table, Bytes image) {
  std::vector<Value> row;
  split_image(image, table.columns.size(), row);
  const auto is_key_value = [&](std::size_t place, const std::string& text) {
    return is_equal(table.columns[place], row[place], text);
  };
  return (choice.key.empty() || std::ranges::equal(key_in_order(table), choice.key, is_key_value)) &&
         std::ranges::all_of(choice.values, [&](const ChangeChoice::WantedValue& wanted) {
           return std::ranges::any_of(table.columns, [&](const ColumnDefinition& column) {
             return (wanted.column.empty() || wanted.column == column.name) &&
                    is_equal(column, row[static_cast<std::size_t>(&column - table.columns.data())], wanted.text);
           });
         });
}

}  // namespace

bool take_range_option(params::Scanner& in, CommitRange& range) {
  const params::Place start = in.place();
  const CommitRange before = range;
  bool repeats = false;
  if (in.accept("XID")) {
    range.xid = in.number("XID", 1, INT64_MAX);
    repeats = before.xid.has_value();
  } else if (in.accept("CSN")) {
    range.from = {.csn = in.csn()};
    range.to = {.csn = successor(*range.from.csn)};
    repeats = before.from.is_set() || before.to.is_set();
  } else if (in.accept("FROM")) {
    range.from = take_point(in, "FROM");
    repeats = before.from.is_set();
  } else if (in.accept("TO")) {
    range.to = take_point(in, "TO");
    repeats = before.to.is_set();
  } else {
    return false;
  }
  if (repeats) throw in.error(start, "this has been given already");
  if ((range.from.time && range.to.time && range.to.time <= range.from.time) ||
      (range.from.csn && range.to.csn && range.to.csn <= range.from.csn))
    throw in.error(start, "TO must be later than FROM, since it is the first that is left out");
  return true;
}

bool ChangeChoice::take_option(params::Scanner& in) {
  if (in.accept("TABLE")) {
    tables.push_back(in.source_table());
  } else if (in.accept("OPERATION")) {
    const auto word = std::ranges::find_if(kOperationWords, [&](std::string_view some) { return in.accept(some); });
    if (word == kOperationWords.end()) throw in.unknown("operation", kOperationWords);
    operations.emplace(*word);
  } else if (key.empty() && in.accept("KEY")) {
    const bool is_list = in.accept('(');
    for (key.push_back(take_value(in)); is_list && !in.accept(')');) key.push_back(take_value(in));
  } else if (in.accept("COLUMN")) {
    const std::string name = in.at_quote() ? in.identifier("a column") : to_lower(in.identifier("a column"));
    in.expect('=');
    values.push_back({name, take_value_or_null(in)});
  } else if (in.accept("VALUE")) {
    values.push_back({"", take_value_or_null(in)});
  } else if (in.accept("EXTSEQNO")) {
    start.sequence = static_cast<std::uint32_t>(in.number("EXTSEQNO", 0, trail::kLastSequence));
    if (in.accept("EXTRBA")) start.offset = in.number("EXTRBA", 0, INT64_MAX);
  } else {
    return take_range_option(in, range);
  }
  return true;
}

bool ChangeChoice::has_table(const TableDefinition& table) const {
  const auto is_named = [&](const TableName& name) { return any_matches(tables, name); };
  return tables.empty() || is_named(table.name) || std::ranges::any_of(table.ancestors, is_named);
}

bool ChangeChoice::can_ask(const TableDefinition& table) const {
  return (key.empty() || key.size() == key_in_order(table).size()) &&
         std::ranges::all_of(values, [&](const WantedValue& wanted) {
           return wanted.column.empty() ||
                  std::ranges::count(table.columns, wanted.column, &ColumnDefinition::name) != 0;
         });
}

bool ChangeChoice::has(const Change& change) const {
  const TableDefinition& table = *change.table;
  return has_table(table) && (operations.empty() || operations.contains(to_string(change.operation))) &&
         (!asks_for_values() || image_has(*this, table, change.old_image) || image_has(*this, table, change.new_image));
}

bool ChangeChoice::has(const ObjectChange& change) const {
  const auto asks_for = [&](std::string_view word) {
    return !asks_for_values() && (operations.empty() || operations.contains(word));
  };
  if (const auto* ddl = std::get_if<Ddl>(&change))
    return asks_for("DDL") && (has_table(ddl->table) || any_matches(tables, ddl->object));
  if (const auto* sequence = std::get_if<SequenceValue>(&change))
    return asks_for("SEQUENCE") && (tables.empty() || any_matches(tables, sequence->name));
  return asks_for("LOB") && tables.empty();
}

}  // namespace redogate::admin
