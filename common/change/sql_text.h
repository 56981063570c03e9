// SQL in PostgreSQL's dialect, with the names of objects kept apart so that a replicat can map them.
#pragma once

#include <functional>

#include "common/change/table_definition.h"

namespace redogate {

struct ObjectName {
  enum class Kind : std::uint8_t { kTable = 1, kType = 2, kSequence = 3, kSchema = 4, kOther = 5, kOfExtension = 6 };

  Kind kind = Kind::kOther;
  TableName name{};
  std::uint32_t id = 0;  // In the source.
  // While names are traded, an object or its schema goes by a name made of its id.
  bool parked = false;
  std::uint32_t parked_schema = 0;

  // `mapped` is what `name` stands for on a target.
  TableName current(TableName mapped) const;
  friend bool operator==(const ObjectName&, const ObjectName&) = default;
};

std::string parked_name(std::uint32_t id);

using NameMapper = std::function<TableName(const ObjectName&)>;

class SqlText {
 public:
  enum class Form : std::uint8_t { kText = 0, kQualified = 1, kBare = 2, kSchema = 3, kLiteral = 4 };
  struct Piece {
    Form form = Form::kText;
    std::string text{};
    ObjectName object{};

    friend bool operator==(const Piece&, const Piece&) = default;
  };

  SqlText() = default;
  SqlText(std::string text) { append({Form::kText, std::move(text)}); }
  SqlText(const char* text) : SqlText{std::string{text}} {}
  SqlText(ObjectName object, Form form = Form::kQualified) { append({form, {}, std::move(object)}); }

  void append(Piece piece);
  SqlText& operator+=(const SqlText& more);

  bool empty() const { return pieces_.empty(); }
  const std::vector<Piece>& pieces() const { return pieces_; }
  std::string render(const NameMapper& map) const;
  std::string render() const;  // With the source's names.

  friend bool operator==(const SqlText&, const SqlText&) = default;

 private:
  std::vector<Piece> pieces_;
};

inline SqlText operator+(SqlText text, const SqlText& more) { return std::move(text += more); }
SqlText join_sql(const std::vector<SqlText>& parts, const char* separator = ", ");

// What follows the name of a type that has a modifier: "(12)", "(5,2)". Empty for none.
std::string modifier_text(std::string_view type, std::int32_t modifier);

}  // namespace redogate
