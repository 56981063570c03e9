#include "replicat/targets/postgres/parameters.h"

#include "common/change/value_text.h"

namespace redogate::replicat {
namespace {

constexpr int kBinaryFormat = 1;
constexpr std::size_t kKeptBufferBytes = 256 * kKiB;
constexpr std::ptrdiff_t kRowsFetchedAhead = 8;

// Rows come in the order of their keys, and so from all over their batch.
void fetch_into_cache(const Row& row) {
  __builtin_prefetch(row.locator.data());
  __builtin_prefetch(row.values.data());
  __builtin_prefetch(row.values.data() + row.values.size());
}

}  // namespace

void make_sent_text(const PostgresTable& table, std::size_t column, Bytes value, std::string& text) {
  const ColumnDefinition& source = table.source->columns[column];
  const PostgresColumn& target = table.columns[column];
  text.clear();
  append_value_text(source.type, value, text);
  if (target.fit.respells()) target.fit.adapt(text);
  // A trail with no shapes has xml as the server prints it, which is without its first line break.
  if (source.shape.empty() && text.starts_with('\n') && source.type_name == "xml" && target.type == "xml")
    text.insert(0, 1, '\n');
}

void test_value(const PostgresTable& table, std::size_t column, Value value, std::string& scratch) {
  if (!table.columns[column].fit.tests() || !value.present()) return;
  scratch.clear();
  append_value_text(table.source->columns[column].type, value.bytes, scratch);
  table.columns[column].fit.adapt(scratch);
}

void Parameters::test(const PostgresTable& table, const PostgresStatement& statement, std::span<const Row> rows) {
  if (!table.tests_values) return;
  const auto test_image = [&](Bytes image, const Columns& columns) {
    if (!columns.empty()) split_image(image, columns.back() + 1U, split_);
    for (const std::size_t column : columns) test_value(table, column, split_[column], text_);
  };
  for (const Row& row : rows) {
    test_image(row.locator, statement.from_locator);
    test_image(row.values, statement.from_values);
  }
}

void Parameters::reset(const PostgresStatement& statement) {
  const std::size_t count = statement.from_locator.size() + statement.from_values.size();
  values_.assign(count, nullptr);
  lengths_.assign(count, 0);
  formats_.assign(count, kBinaryFormat);
  if (buffers_.size() < count) buffers_.resize(count);
  for (ByteBuffer& buffer : buffers_) buffer.reset(kKeptBufferBytes);
}

// `take` gets a parameter's number, its value as it is to be sent, and whether that outlives the call.
template <typename Take>
void Parameters::for_each_value(const PostgresTable& table, const PostgresStatement& statement, Row row, Take take) {
  std::size_t parameter = 0;
  const auto from = [&](Bytes image, const Columns& columns) {
    if (!columns.empty()) split_image(image, columns.back() + 1U, split_);
    for (const std::size_t column : columns) {
      const Value value = split_[column];
      if (table.columns[column].takes_wire_form || !value.present()) {
        take(parameter++, value, true);
        continue;
      }
      make_sent_text(table, column, value.bytes, text_);
      take(parameter++, Value::of(text_), false);
    }
  };
  from(row.locator, statement.from_locator);
  from(row.values, statement.from_values);
}

void Parameters::fill_with_row(const PostgresTable& table, const PostgresStatement& statement, Row row) {
  reset(statement);
  for_each_value(table, statement, row, [&](std::size_t parameter, Value value, bool lasts) {
    if (!value.present()) return;
    if (!lasts) buffers_[parameter].append(value.bytes);
    values_[parameter] = value.bytes.empty() ? "" : lasts ? value.bytes.data() : buffers_[parameter].data();
    lengths_[parameter] = static_cast<int>(value.bytes.size());
  });
}

void Parameters::fill_with_arrays(const PostgresTable& table, const PostgresStatement& statement,
                                  std::span<const Row> rows) {
  reset(statement);
  std::size_t next = 0;
  for (const Columns* columns : {&statement.from_locator, &statement.from_values}) {
    for (const std::size_t column : *columns) {
      const ValueType type =
          table.columns[column].takes_wire_form ? table.source->columns[column].type : ValueType::kText;
      // One dimension, which may have NULLs; the element type; the length; the lower bound.
      for (const std::uint32_t word :
           {1U, 1U, static_cast<std::uint32_t>(type), static_cast<std::uint32_t>(rows.size()), 1U}) {
        buffers_[next].put_big_endian(word);
      }
      ++next;
    }
  }
  for (const Row& row : rows) {
    if (&rows.back() - &row >= kRowsFetchedAhead) fetch_into_cache((&row)[kRowsFetchedAhead]);
    for_each_value(table, statement, row,
                   [&](std::size_t parameter, Value value, bool) { put_field(buffers_[parameter], value); });
  }
  for (std::size_t parameter = 0; parameter < values_.size(); ++parameter) {
    values_[parameter] = buffers_[parameter].data();
    lengths_[parameter] = static_cast<int>(buffers_[parameter].size());
  }
}

}  // namespace redogate::replicat
