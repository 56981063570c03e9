#include "common/mysql/rights.h"

#include <fnmatch.h>

#include <algorithm>

#include "common/mysql/schema/tokens.h"

namespace redogate::mysql {
namespace {

// A grant names its database as LIKE does.
bool is_like(const std::string& name, std::string_view pattern) {
  std::string glob;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == '%' || pattern[at] == '_') {
      glob += pattern[at] == '%' ? '*' : '?';
      continue;
    }
    if (pattern[at] == '\\' && at + 1 < pattern.size()) ++at;
    glob.append(1, '\\') += pattern[at];
  }
  return ::fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

}  // namespace

Rights::Rights(Connection& connection) {
  for (const auto& row : connection.query("SHOW GRANTS")) grants_.push_back(row.front());
}

bool Rights::has(std::string_view privileges, const TableName& on) const {
  return std::ranges::any_of(grants_, [&](const std::string& grant) {
    const std::vector<Token> tokens = tokens_of(grant, {.sql_mode = Dialect::kAnsiQuotes});
    Words words{tokens};
    if (!words.sees("GRANT") || !(words.has("ALL PRIVILEGES") || words.has(privileges)) || !words.has("ON"))
      return false;
    while (!words.accept("ON")) words.skip();
    if (words.sees("* . *")) return true;
    const std::string database = words.name();
    if (words.accept(". *")) return !on.schema.empty() && is_like(on.schema, database);
    return words.accept(".") && TableName{database, words.name()} == on;
  });
}

}  // namespace redogate::mysql
