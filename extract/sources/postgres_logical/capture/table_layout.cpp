#include "extract/sources/postgres_logical/capture/table_layout.h"

#include <algorithm>

#include "extract/sources/postgres_logical/protocol/text_values.h"
#include "extract/sources/postgres_wal/dictionary/ddl_rows.h"
#include "extract/sources/postgres_wal/dictionary/node_tree.h"

namespace redogate::extract::logical {
namespace {

using Inputs = std::map<std::int16_t, TableLayout::Input>;  // By the column's number.

ValueType carried_as(const TypeRow& base) {
  return is_value_type(base.oid) ? static_cast<ValueType>(base.oid) : ValueType::kOutputText;
}

// The server changes a column between these without touching its values.
bool have_same_bytes(ValueType one, ValueType other) {
  const auto family_of = [](ValueType type) {
    using enum ValueType;
    if (type == kVarchar || type == kBpchar || type == kOutputText) return kText;
    return type == kTimestampTz ? kTimestamp : type;
  };
  return family_of(one) == family_of(other);
}

std::optional<AttributeRow> column_in(const Dictionary& dictionary, const AttributeRow& column) {
  const auto row =
      dictionary.find_row(Catalog::kAttribute, row_key(column.table, static_cast<std::uint16_t>(column.number)));
  return row ? std::optional{AttributeRow{*row}} : std::nullopt;
}

// Columns come in the order of their numbers, which are never used again. So in a window, those that are missing have
// been dropped, or are at the end and have yet to be added. Only with both kinds do the names have to tell.
std::optional<Inputs> pair_columns(const SentTable& sent, const std::vector<AttributeRow>& own,
                                   const Dictionary& dictionary, const Dictionary* later) {
  const auto as_later = [&](const AttributeRow& column) {
    return later != nullptr ? column_in(*later, column).value_or(column) : column;
  };
  const bool has_dropped = std::ranges::any_of(own, [&](const auto& column) { return as_later(column).dropped; });
  const bool goes_by_name = later == nullptr || (has_dropped && sent.columns.size() != own.size());
  Inputs inputs;
  for (const AttributeRow& column : own) {
    if (inputs.size() == sent.columns.size()) break;
    const SentColumn& next = sent.columns[inputs.size()];
    if (goes_by_name && next.name != column.name && next.name != as_later(column).name) {
      if (as_later(column).dropped) continue;
      return std::nullopt;
    }
    const auto type = base_of(dictionary, next.type);
    if (!type || (later == nullptr && next.type != column.type) ||
        !have_same_bytes(carried_as(*type), carried_as(base_of(dictionary, column.type).value())))
      return std::nullopt;
    inputs.emplace(column.number, TableLayout::Input{inputs.size(), carried_as(*type)});
  }
  if (inputs.size() != sent.columns.size() || (later == nullptr && inputs.size() != own.size())) return std::nullopt;
  return inputs;
}

void put_sent(const SentValue& value, ValueType type, ValueState null, ByteBuffer& image) {
  switch (value.form) {
    case SentValue::Form::kBinary: return put_value(image, Value::of(value.bytes));
    case SentValue::Form::kText: return put_from_text(type, value.bytes, image);
    case SentValue::Form::kNull: return put_state(image, null);
    case SentValue::Form::kUnchanged: return put_state(image, ValueState::kUnchanged);
  }
}

Value or_null(const std::optional<std::string>& value) { return value ? Value::of(*value) : Value{ValueState::kNull}; }

}  // namespace

std::optional<TableLayout> TableLayout::pair(const SentTable& sent, const Relation& relation, const SchemaState& schema,
                                             bool is_in_window) {
  const Dictionary& dictionary = schema.current.dictionary;
  const Dictionary* later =
      is_in_window && schema.ahead.value().dictionary.find_class(sent.oid) ? &schema.ahead.value().dictionary : nullptr;
  const std::vector<AttributeRow> all = dictionary.columns_of(sent.oid);
  std::vector<AttributeRow> own = all;
  const auto is_computed = [&](const AttributeRow& column) {
    return column.generated != 0 && (column.is_virtual() || !schema.current.sends_generated);
  };
  std::erase_if(own, [&](const AttributeRow& column) { return column.dropped || is_computed(column); });
  const std::optional<Inputs> inputs = pair_columns(sent, own, dictionary, later);
  if (!inputs) return std::nullopt;

  TableLayout layout;
  layout.relation_ = relation;
  layout.width_ = sent.columns.size();
  for (const ColumnDefinition& defined : relation.definition->columns) {
    const AttributeRow& column = all.at(defined.number - 1U);
    if (const auto found = inputs->find(column.number); found != inputs->end()) {
      layout.columns_.push_back({Column::Source::kSent, found->second});
    } else if (is_computed(column)) {
      layout.columns_.push_back({Column::Source::kFormula, {layout.formulas_.size(), defined.type}});
      layout.lacks_old_key_ |= defined.key;
      if (!layout.add_formula(column, schema, *inputs)) return std::nullopt;
    } else if (later != nullptr && column_in(*later, column).value().dropped) {
      layout.columns_.push_back({Column::Source::kDropped});
    } else {
      layout.columns_.push_back(
          {Column::Source::kNotYetAdded, {}, relation.columns.at(defined.number - 1U).missing_value});
    }
  }
  return layout.choose_old_row(sent, *inputs) ? std::optional{std::move(layout)} : std::nullopt;
}

// What the server logs of an old row goes by the replica identity of its own time.
bool TableLayout::choose_old_row(const SentTable& sent, const Inputs& inputs) {
  TableDefinition definition = *relation_.definition;
  if (sent.identity == relreplident::kFull) {
    definition.old_row = OldRow::kWhole;
  } else {
    std::ptrdiff_t unpaired = std::ranges::count_if(sent.columns, &SentColumn::is_key);
    if (unpaired == 0 && definition.old_row == OldRow::kNotLogged) return true;
    for (const ColumnDefinition& column : definition.columns) {
      const auto input = inputs.find(static_cast<std::int16_t>(column.number));
      if (!column.key || (input == inputs.end() && column.generated)) continue;
      if (input == inputs.end() || !sent.columns[input->second.place].is_key) return false;
      --unpaired;
    }
    if (unpaired != 0 || !definition.has_key()) return false;
    definition.old_row = OldRow::kKey;
  }
  if (definition != *relation_.definition)
    relation_.definition = std::make_shared<const TableDefinition>(std::move(definition));
  return true;
}

bool TableLayout::add_formula(const AttributeRow& column, const SchemaState& schema, const Inputs& inputs) {
  const DefaultRow expression{
      schema.current.dictionary
          .find_row(Catalog::kDefault, row_key(column.table, static_cast<std::uint16_t>(column.number)))
          .value()};
  const auto& queries = (schema.ahead ? *schema.ahead : schema.current).formulas;
  const auto query = queries.find(expression.oid);
  if (query == queries.end()) return false;
  Formula& formula = formulas_.emplace_back(query->second);
  const std::vector<std::int16_t> named = columns_in_tree(expression.expression);
  for (const std::int16_t number : std::set<std::int16_t>{named.begin(), named.end()}) {
    if (number <= 0) continue;
    if (!inputs.contains(number)) return false;
    formula.inputs.push_back(inputs.at(number));
  }
  return true;
}

void TableLayout::check_width(const SentRow& row) const {
  if ((row.old_row != OldRow::kNotLogged && row.old_values.size() != width_) ||
      (row.operation != Operation::kDelete && row.new_values.size() != width_))
    throw Malformed{"a row has other columns than its table"};
}

void TableLayout::put_old_image(const SentRow& row, std::span<const Value> computed, ByteBuffer& image) const {
  if (row.old_row == OldRow::kNotLogged) return;
  const bool is_whole = row.old_row == OldRow::kWhole;
  for (const Column& column : columns_) {
    if (column.source == Column::Source::kSent) {
      put_sent(row.old_values[column.sent.place], column.sent.type,
               is_whole ? ValueState::kNull : ValueState::kNotCaptured, image);
    } else if (!is_whole || column.source == Column::Source::kDropped) {
      put_state(image, ValueState::kNotCaptured);
    } else {
      put_value(image, column.source == Column::Source::kFormula ? computed[column.sent.place] : or_null(column.value));
    }
  }
}

void TableLayout::put_new_image(const SentRow& row, std::span<const Value> computed, Bytes old_image,
                                ByteBuffer& image) const {
  if (row.operation == Operation::kDelete) return;
  ImageReader old_values{old_image};
  for (const Column& column : columns_) {
    const Value old = old_values.next();
    if (column.source != Column::Source::kSent) {
      put_value(image, column.source == Column::Source::kFormula ? computed[column.sent.place] : or_null(column.value));
    } else if (const SentValue& value = row.new_values[column.sent.place];
               value.form == SentValue::Form::kUnchanged && old.present()) {
      put_value(image, old);
    } else {
      put_sent(value, column.sent.type, ValueState::kNull, image);
    }
  }
}

}  // namespace redogate::extract::logical
