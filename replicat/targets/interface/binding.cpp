#include "replicat/targets/interface/binding.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"

namespace redogate::replicat {

std::vector<std::size_t> pair_columns(const TableDefinition& source, const TableName& target,
                                      const std::vector<std::string>& target_columns,
                                      std::string (*addition)(const TableName&, const ColumnDefinition&)) {
  const auto is_claimed = [&](const std::string& name) {
    return std::ranges::count(source.columns, name, &ColumnDefinition::name) != 0;
  };
  std::vector<std::size_t> places;
  for (const ColumnDefinition& column : source.columns) {
    auto found = std::ranges::find(target_columns, column.name);
    if (found == target_columns.end()) {
      found = std::ranges::find_if(target_columns, [&](const std::string& name) {
        return equal_ignoring_case(name, column.name) && !is_claimed(name);
      });
    }
    const auto place = static_cast<std::size_t>(found - target_columns.begin());
    if (found == target_columns.end() || std::ranges::count(places, place) != 0) {
      throw Error{
          Code::kTargetColumnMissing,
          fmt::format("target table {} has no column {}, which source table {} has", to_string(target),
                      display_name(column.name), to_string(source.name)),
          fmt::format(
              "Add it, with the DEFAULT that the source gave its existing rows, and start the replicat again: {}",
              addition(target, column))};
    }
    places.push_back(place);
  }
  return places;
}

Columns key_columns(const TableDefinition& source) {
  Columns key;
  for (std::size_t place = 0; place < source.columns.size(); ++place) {
    if (source.columns[place].key) key.push_back(static_cast<std::uint16_t>(place));
  }
  return key;
}

Columns locating_columns(const TargetTable& table) {
  if (!table.key.empty()) return table.key;
  Columns all;
  for (std::size_t place = 0; place < table.source->columns.size(); ++place) {
    if (!table.source->columns[place].transient) all.push_back(static_cast<std::uint16_t>(place));
  }
  return all;
}

Columns unknown_in_locator(const TargetTable& table, Bytes locator) {
  Columns unknown;
  ImageReader values{locator};
  for (std::size_t place = 0; table.key.empty() && place < table.source->columns.size(); ++place) {
    if (values.next().state == ValueState::kUnchanged && !table.source->columns[place].transient)
      unknown.push_back(static_cast<std::uint16_t>(place));
  }
  return unknown;
}

Columns locating_columns(const TargetTable& table, const Columns& unknown) {
  Columns known;
  std::ranges::set_difference(locating_columns(table), unknown, std::back_inserter(known));
  return known;
}

bool is_equal_only_as_bytes(const ColumnDefinition& column) {
  switch (column.type) {
    using enum ValueType;
    case kNumeric:  // 1.0 and 1.00
    case kBpchar: return column.type_modifier >= 0;
    case kFloat4:  // 0 and -0
    case kFloat8:
    case kInterval:  // 1 day and 24 hours
    case kOutputText:
    case kJson:
    case kJsonb: return false;
    default: return true;
  }
}

void choose_computed(const TargetTable& table, const Columns& written, const std::vector<Value>& image,
                     Columns& chosen) {
  const auto is_known = [&](std::uint16_t column) { return image[column].known(); };
  const auto is_left_out = [&](std::uint16_t column) {
    return is_known(column) && !table.source->columns[column].key && !std::ranges::binary_search(written, column);
  };
  chosen.clear();
  if (std::ranges::none_of(table.written, is_left_out))
    std::ranges::copy_if(table.computed, std::back_inserter(chosen), is_known);
}

Refusal altered_value(std::string_view column, std::string_view value) {
  return {fmt::format("{} would alter the value '{:.60}'; give it the source's type, or ask for the conversion by "
                      "assigning it in a COLMAP",
                      column, value),
          false, Refusal::kAlteredValue};
}

Refusal replaced_value(std::string_view column, std::string_view value) {
  return {fmt::format("{} is generated, and would not have the source's value '{:.60}'; make it a plain column, or let "
                      "the target's value stand by assigning the column in a COLMAP",
                      column, value),
          false, Refusal::kAlteredValue};
}

void check_money(const TargetTable& table) {
  for (std::size_t place = 0; place < table.source->columns.size(); ++place) {
    const ColumnDefinition& column = table.source->columns[place];
    if (column.type_modifier != ColumnDefinition::kOtherCurrency || column.converted || table.has_money_in(place))
      continue;
    throw Error{
        Code::kTargetUnfit,
        fmt::format("column {} of {} is money of a currency with other than two decimal places, which only a "
                    "column of type money takes rightly",
                    display_name(column.name), to_string(table.source->name)),
        fmt::format("Give {} such a column. Or assign it in a COLMAP, which takes its smallest unit as a hundredth.",
                    to_string(table.name))};
  }
}

bool is_unfit_table(const Error& error) {
  const Code code = error.code();
  return code == Code::kTargetTableMissing || code == Code::kTargetColumnMissing || code == Code::kTargetUnfit ||
         code == Code::kParameter || code == Code::kFeed;
}

Error second_writer(const CheckpointKey& key, std::string_view target) {
  return {Code::kSecondWriter,
          fmt::format("the checkpoint of replicat {} in {} was moved or removed by someone else", key.group, target),
          "See that only one home runs this replicat on this trail, then start it again. Nothing was applied twice."};
}

}  // namespace redogate::replicat
