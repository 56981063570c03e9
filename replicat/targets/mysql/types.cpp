#include "replicat/targets/mysql/types.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/change/sql_text.h"

namespace redogate::replicat::mysql {
namespace {

constexpr std::int32_t kHeaderOfModifier = 4;

std::string decimal_for(std::int32_t modifier) {
  constexpr std::int32_t kMostDigits = 65;
  constexpr std::int32_t kMostPlaces = 30;
  const std::int32_t digits = (modifier - kHeaderOfModifier) >> 16;
  const std::int32_t places = (modifier - kHeaderOfModifier) & 0x7FF;
  if (modifier < 0) return "decimal(65,30)";
  return digits <= kMostDigits && places <= std::min(digits, kMostPlaces)
             ? fmt::format("decimal({},{})", digits, places)
             : "longtext";
}

std::string nearest_type(const ColumnDefinition& column) {
  constexpr std::int32_t kLongestChar = 255;
  constexpr std::int32_t kMostBits = 64;
  const std::int32_t modifier = column.type_modifier;
  const std::int32_t length = modifier - kHeaderOfModifier;
  const std::int32_t places = modifier < 0 ? 6 : modifier;
  switch (column.type) {
    using enum ValueType;
    case kBool: return "tinyint(1)";
    case kInt2: return "smallint";
    case kInt4: return "int";
    case kInt8: return "bigint";
    case kOid: return "int unsigned";
    case kFloat4: return "float";
    case kFloat8: return "double";
    case kNumeric: return decimal_for(modifier);
    case kBytea: return "longblob";
    case kDate: return "date";
    case kTime: return fmt::format("time({})", places);
    case kTimestamp:
    case kTimestampTz: return fmt::format("datetime({})", places);
    case kTimeTz:
    case kInterval: return "varchar(80)";
    case kUuid: return "char(36)";
    case kJsonb: return "json";
    case kBpchar:
      if (length > 0 && length <= kLongestChar) return fmt::format("char({})", length);
      [[fallthrough]];
    case kVarchar:
      return length > 0 && length <= std::int32_t{kCharactersOfIndex} ? fmt::format("varchar({})", length) : "longtext";
    default:
      return column.type_name == "bit" && modifier > 0 && modifier <= kMostBits ? fmt::format("bit({})", modifier)
                                                                                : "longtext";
  }
}

bool has_type(Client& client, const std::string& declaration) {
  try {
    client.execute_ddl(
        fmt::format("CREATE TEMPORARY TABLE redogate_trial (c {}); DROP TEMPORARY TABLE redogate_trial", declaration));
    return true;
  } catch (const ServerRefusal& refusal) {
    if (refusal.sqlstate() == "42501") throw;
    return false;
  }
}

}  // namespace

std::string declaration_for(Client& client, const ColumnDefinition& column) {
  const std::string& own = column.mysql_type;
  if (own.empty() || column.converted) return nearest_type(column);
  if (own.starts_with("int") || own.starts_with("bigint") || has_type(client, own)) return own;
  const std::string bare = own.substr(0, std::min(own.rfind(" CHARACTER SET "), own.rfind(" COLLATE ")));
  return bare != own && has_type(client, bare) ? bare : nearest_type(column);
}

std::string fit_for_index(const std::string& declaration, std::size_t columns) {
  const std::string type = declaration.substr(0, declaration.find(' '));
  if (!type.ends_with("text") && !type.ends_with("blob")) return declaration;
  return fmt::format("{}({}){}", type.ends_with("text") ? "varchar" : "varbinary", kCharactersOfIndex / columns,
                     declaration.substr(type.size()));
}

// Under its collation, texts are equal only if their bytes are.
std::string create_statement(Client& client, const TableDefinition& table, const TableName& name) {
  constexpr std::int32_t kCharactersOfRow = 15'000;  // The server counts each VARCHAR in full toward 65,535 bytes.
  std::vector<const ColumnDefinition*> in_key;
  for (const ColumnDefinition& column : table.columns) {
    if (column.key) in_key.push_back(&column);
  }
  std::ranges::stable_sort(in_key, {}, &ColumnDefinition::key_rank);
  Names parts;
  std::int32_t characters = 0;
  for (const ColumnDefinition& column : table.columns) {
    std::string type = declaration_for(client, column);
    const bool is_sized_here = column.mysql_type.empty() && type.starts_with("varchar");
    characters += is_sized_here ? std::max(column.type_modifier, 0) : 0;
    if (is_sized_here && characters > kCharactersOfRow && !column.key) type = "longtext";
    parts.push_back(fmt::format("{} {} {}", sql_name(column.name),
                                column.key ? fit_for_index(type, in_key.size()) : type,
                                column.not_null ? "NOT NULL" : "NULL"));
  }
  Names key(in_key.size());
  std::ranges::transform(in_key, key.begin(), &ColumnDefinition::name);
  // The columns of KEYCOLS may be NULL, which those of a primary key may not.
  if (!key.empty())
    parts.push_back(fmt::format("{} KEY ({})",
                                std::ranges::all_of(in_key, &ColumnDefinition::not_null) ? "PRIMARY" : "UNIQUE",
                                sql_names(key)));
  return fmt::format("CREATE TABLE {} ({}) ENGINE = InnoDB COLLATE {}", sql_name(name), join(parts, ", "),
                     client.is_mariadb() ? "utf8mb4_nopad_bin" : "utf8mb4_0900_bin");
}

}  // namespace redogate::replicat::mysql
