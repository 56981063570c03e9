// Pairs the columns that the server sends for a table with those that the trail has for it, and makes row images.
#pragma once

#include <span>

#include "extract/sources/postgres_logical/protocol/messages.h"
#include "extract/sources/postgres_logical/schema/reading.h"

namespace redogate::extract::logical {

class TableLayout {
 public:
  struct Input {
    std::size_t place;  // Among the sent columns.
    ValueType type;
  };
  // A generated column that the server does not send.
  struct Formula {
    std::string query;  // It takes an array of text for each input.
    std::vector<Input> inputs;
  };

  // Nothing if the two cannot be shown to pair. In a window they may differ as its later reading explains.
  static std::optional<TableLayout> pair(const SentTable& sent, const Relation& relation, const SchemaState& schema,
                                         bool is_in_window);

  const Relation& relation() const { return relation_; }
  const std::vector<Formula>& formulas() const { return formulas_; }
  bool lacks_old_key() const { return lacks_old_key_; }  // Part of it is generated, and not sent.

  // `computed` has a value for each formula. Both throw Malformed.
  void put_old_image(const SentRow& row, std::span<const Value> computed, ByteBuffer& image) const;
  void put_new_image(const SentRow& row, std::span<const Value> computed, Bytes old_image, ByteBuffer& image) const;
  void check_width(const SentRow& row) const;

 private:
  struct Column {
    enum class Source : std::uint8_t { kSent, kFormula, kNotYetAdded, kDropped };

    Source source;
    Input sent{};  // Of a formula, the place is its own.
    std::optional<std::string> value{};
  };

  bool choose_old_row(const SentTable& sent, const std::map<std::int16_t, Input>& inputs);
  bool add_formula(const AttributeRow& column, const SchemaState& schema, const std::map<std::int16_t, Input>& inputs);

  Relation relation_;
  std::vector<Column> columns_;
  std::vector<Formula> formulas_;
  std::size_t width_ = 0;
  bool lacks_old_key_ = false;
};

}  // namespace redogate::extract::logical
