#include "replicat/targets/interface/sql_dialect.h"

namespace redogate::replicat {

std::vector<std::string> split_row_text(std::string_view text, char quote) {
  std::vector<std::string> values(1);
  bool is_quoted = false;
  for (const char c : text) {
    if (c == quote) is_quoted = !is_quoted;
    if (c == ',' && !is_quoted) {
      values.emplace_back();
    } else {
      values.back() += c;
    }
  }
  for (std::string& value : values) {
    if (value.empty()) value = "NULL";
  }
  return values;
}

}  // namespace redogate::replicat
