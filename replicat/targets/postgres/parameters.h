// Row images as libpq's binary parameters.
#pragma once

#include "common/change/row_image.h"
#include "replicat/targets/postgres/table.h"

namespace redogate::replicat {

// Both throw Refusal for a value that the target would alter; the first only for some.
void make_sent_text(const PostgresTable& table, std::size_t column, Bytes value, std::string& text);
void test_value(const PostgresTable& table, std::size_t column, Value value, std::string& scratch);

// As an array or a row of COPY has it.
[[gnu::always_inline]] inline void put_field(ByteBuffer& out, Value value) {
  char* to = out.extend(sizeof(std::int32_t) + value.bytes.size());
  store(to, swap_bytes(value.present() ? static_cast<std::int32_t>(value.bytes.size()) : -1));
  value.bytes.copy(to + sizeof(std::int32_t), value.bytes.size());
}

// Reused from statement to statement. What it was filled with must outlive the sending.
class Parameters {
 public:
  // Throws Refusal. It comes before any sending, which is not to be broken off.
  void test(const PostgresTable& table, const PostgresStatement& statement, std::span<const Row> rows);
  void fill_with_row(const PostgresTable& table, const PostgresStatement& statement, Row row);
  void fill_with_arrays(const PostgresTable& table, const PostgresStatement& statement, std::span<const Row> rows);

  int count() const { return static_cast<int>(values_.size()); }
  const char* const* values() const { return values_.data(); }
  const int* lengths() const { return lengths_.data(); }
  const int* formats() const { return formats_.data(); }

 private:
  template <typename Take>
  void for_each_value(const PostgresTable& table, const PostgresStatement& statement, Row row, Take take);
  void reset(const PostgresStatement& statement);

  std::vector<const char*> values_;
  std::vector<int> lengths_;
  std::vector<int> formats_;
  std::vector<ByteBuffer> buffers_;
  std::vector<Value> split_;
  std::string text_;
};

}  // namespace redogate::replicat
