// What is known of a table beyond its table maps, from its CREATE TABLE and the DDL since.
#pragma once

#include <optional>

#include "common/base/byte_reader.h"
#include "common/mysql/values/column_type.h"

namespace redogate::mysql {

struct Default {
  enum class Form : std::uint8_t { kNone, kText, kNumber, kBytes, kNow, kExpression };  // Stored.

  Form form = Form::kNone;
  std::string text{};

  friend bool operator==(const Default&, const Default&) = default;
};

struct Column {
  std::string name;
  ColumnType type{};
  Default preset{};
  bool not_null = false;
  bool counts = false;  // AUTO_INCREMENT
  bool is_generated = false;
  bool is_stamped = false;      // ON UPDATE
  bool is_rounded = false;      // FLOAT(7,2)
  std::string declared_type{};  // "int unsigned"
  std::string characters{};     // " CHARACTER SET latin1", unless it has its database's.
  std::string attributes{};     // As written, but for the above, NULL and AUTO_INCREMENT. Not stored.
  std::string first_name{};     // In CREATE TABLE. Empty if it was added, or that was not in the log.
  std::string origin{};         // Its name before the statement in hand. Not stored.

  std::string declaration() const {
    return declared_type + (type.kind >= Kind::kChar && type.kind <= Kind::kBlob ? characters : "");
  }

  friend bool operator==(const Column&, const Column&) = default;
};

using Names = std::vector<std::string>;

inline constexpr std::string_view kPrimary = "PRIMARY";

struct Index {
  std::string name;
  Names columns{};
  bool is_unique = false;
  bool has_prefix = false;
  bool is_special = false;  // FULLTEXT, SPATIAL, VECTOR, or of an expression.

  friend bool operator==(const Index&, const Index&) = default;
};

struct ForeignKey {
  enum class Action : std::uint8_t { kNone, kCascade, kSetNull };  // Stored.

  std::string name;
  Names columns{};
  TableName parent{};
  Names parent_columns{};
  Action on_delete = Action::kNone;
  Action on_update = Action::kNone;

  friend bool operator==(const ForeignKey&, const ForeignKey&) = default;
};

struct Table {
  TableName name;
  std::vector<Column> columns{};
  std::vector<Index> indexes{};
  std::vector<ForeignKey> foreign_keys{};
  std::string engine = "INNODB";
  std::string characters{};  // For its columns.
  bool is_binary = false;    // Its default character set.
  bool is_versioned = false;
  bool is_sequence = false;
  bool has_checks = false;
  bool has_doubtful_keys = false;  // DDL could not be followed, so its foreign keys may be others.
  bool is_tools_copy = false;      // pt-online-schema-change fills it, or has left it behind.
  std::uint64_t next_number = 1;   // Of AUTO_INCREMENT, when it was read. Not stored.

  // The names of columns, indexes and keys are compared without their case. Null if there is none.
  const Column* column(std::string_view wanted) const;
  const Column* counter() const;
  const Index* key() const;  // As the server chooses it.

  friend bool operator==(const Table&, const Table&) = default;
};

bool has_name(const Names& names, std::string_view wanted);

ColumnDefinition column_in_trail(const Column& column, std::size_t place);

}  // namespace redogate::mysql
