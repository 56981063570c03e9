#include "common/change/change_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "common/base/text.h"
#include "common/change/datetime_text.h"
#include "common/change/value_text.h"

namespace redogate {

std::string describe_values(const TableDefinition& table, const std::vector<std::uint16_t>& columns,
                            const std::vector<Value>& values, std::size_t longest_value) {
  std::vector<std::string> parts;
  for (const std::size_t column : columns) {
    const Value value = values[column];
    if (value.state == ValueState::kNotCaptured) continue;
    std::string text = value.state == ValueState::kNull ? "NULL" : "(unchanged)";
    if (value.present()) {
      text = value_text(table.columns[column].type, value.bytes);
      if (text.size() > longest_value) {
        std::size_t cut = longest_value;
        while (cut > 0 && continues_utf8_character(text[cut])) --cut;
        text = text.substr(0, cut) + "...";
      }
      if (text.empty() || !std::ranges::all_of(text, is_digit)) text = enclose(text, '\'');
    }
    parts.push_back(fmt::format("{} = {}", display_name(table.columns[column].name), text));
  }
  return join(parts, ", ");
}

std::string discard_entry(std::string_view what, std::string_view reason, const Change* change) {
  std::string entry = fmt::format("{}  {}\n  {}\n", utc_text(wall_clock()), printable(what), printable(reason));
  if (change == nullptr) return entry + '\n';
  std::vector<std::uint16_t> all(change->table->columns.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<Value> values;
  for (const auto& [label, image] : {std::pair{"old", change->old_image}, {"new", change->new_image}}) {
    if (image.empty()) continue;
    split_image(image, all.size(), values);
    entry += fmt::format("  {}: {}\n", label, printable(describe_values(*change->table, all, values, SIZE_MAX)));
  }
  return entry + '\n';
}

}  // namespace redogate
