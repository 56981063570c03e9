#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/change/type_shape.h"

namespace redogate {

// How a column's values are written: in the binary wire form of the PostgreSQL type that has this OID.
enum class ValueType : std::uint32_t {
  kBool = 16,
  kBytea = 17,
  kChar = 18,  // "char", one byte
  kName = 19,
  kInt8 = 20,
  kInt2 = 21,
  kInt4 = 23,
  kText = 25,
  kOid = 26,
  kJson = 114,
  kFloat4 = 700,
  kFloat8 = 701,
  kOutputText = 705,  // "unknown": a value of any other type, as the text that the server prints for it
  kBpchar = 1042,
  kVarchar = 1043,
  kDate = 1082,
  kTime = 1083,
  kTimestamp = 1114,
  kTimestampTz = 1184,
  kInterval = 1186,
  kTimeTz = 1266,
  kNumeric = 1700,
  kUuid = 2950,
  kJsonb = 3802,
};

bool is_value_type(std::uint32_t oid);

struct TableName {
  std::string schema;
  std::string table;

  friend auto operator<=>(const TableName&, const TableName&) = default;
};

// Names as a person would type them: in double quotes unless they are plain lower-case words.
std::string display_name(std::string_view name);
std::string to_string(const TableName& name);  // public.t, or only the table if there is no schema

struct ColumnDefinition {
  std::string name;
  ValueType type = ValueType::kText;
  std::string type_name{};          // The source's own name for the type: "int4".
  std::int32_t type_modifier = -1;  // PostgreSQL's typmod; -1 for none.
  std::uint16_t number = 0;         // Stays the same through renames, and is not reused after a drop.
  bool key = false;
  bool not_null = false;
  bool generated = false;     // Computed by the source. Its values are carried all the same.
  bool transient = false;     // A mapping computes it from more than the row, as from the time. It never finds a row.
  std::uint8_t key_rank = 0;  // Its place in the key, from 1, where that is not in the order of the columns.
  bool converted = false;     // A COLMAP assigns it, which lets a target alter its values to suit its own type.
  bool finite = false;        // An interval of a server that has no infinite ones.
  TypeShape shape{};          // Of a type that is carried as text. Release 0.1.0 wrote none.

  std::string mysql_type{};  // As MySQL declares it, if it comes from there: "int unsigned".

  // In place of a modifier: its text shows the smallest unit as a hundredth, and the source's currency has another.
  static constexpr std::int32_t kOtherCurrency = -2;

  friend bool operator==(const ColumnDefinition&, const ColumnDefinition&) = default;
};

// What the source logs of the row that an update or a delete found.
enum class OldRow : std::uint8_t {
  kNotLogged = 0,  // Nothing: such a change cannot be applied.
  kKey = 1,        // The key columns. An update that leaves the key alone may have no old image.
  kWhole = 2,      // Every column.
};

// A table as it was when a change was made. DDL gives a new definition; none is ever altered.
struct TableDefinition {
  TableName name;
  std::vector<ColumnDefinition> columns;  // In the order of the values in a row image.
  OldRow old_row = OldRow::kKey;
  std::uint32_t source_id = 0;          // Stays the same through renames.
  std::vector<TableName> ancestors{};   // The tables that it is part of or inherits from, nearest first.
  std::vector<std::uint32_t> bounds{};  // For each, the digest of the bound that leads there: see partition_bound.h.
  std::vector<std::uint32_t> other_unique{};  // The digests of its unique indexes but the key's: see unique_index.h.
  std::vector<std::string> always_firing{};   // The names of its triggers and rules that are enabled ALWAYS.

  static constexpr std::uint32_t kInherits = UINT32_MAX;  // In place of a bound.

  bool has_key() const;
  bool inherits() const { return !bounds.empty() && bounds.front() == kInherits; }
  bool is_partition() const { return !ancestors.empty() && !inherits(); }
  friend bool operator==(const TableDefinition&, const TableDefinition&) = default;
};

using TablePointer = std::shared_ptr<const TableDefinition>;

}  // namespace redogate
