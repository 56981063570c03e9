#include "replicat/targets/postgres/copy_in.h"

#include <libpq-fe.h>

#include <algorithm>

#include "replicat/targets/postgres/parameters.h"

namespace redogate::replicat {
namespace {

constexpr std::size_t kCopyPieceBytes = 64 * kKiB;

// `take` gets each of the columns and its value.
template <typename Take>
void for_each_of(const Columns& columns, Bytes image, Take take) {
  ImageReader reader{image};
  std::size_t passed = 0;
  for (const std::size_t column : columns) {
    for (; passed < column; ++passed) reader.next();
    take(column, reader.next());
    ++passed;
  }
}

class CopyStream {
 public:
  explicit CopyStream(postgres::Connection& connection) : connection_{connection} {
    using namespace std::string_view_literals;
    piece_.append("PGCOPY\n\377\r\n\0"sv);
    piece_.put(std::uint64_t{0});  // No flags, and no extension.
  }

  void add_row(const PostgresTable& table, const Columns& columns, Bytes image) {
    piece_.put_big_endian(static_cast<std::int16_t>(columns.size()));
    for_each_of(columns, image, [&](std::size_t column, Value value) {
      if (const BinaryForm& form = table.columns[column].binary_form; form && value.present()) {
        converted_.clear();
        invariant(form.append(value.bytes, converted_), "a value that is copied has a binary form");
        value.bytes = converted_.view();
      }
      if (value.bytes.size() < kCopyPieceBytes) return put_field(piece_, value);
      piece_.put_big_endian(static_cast<std::int32_t>(value.bytes.size()));
      send_piece();
      send(value.bytes);
    });
    if (piece_.size() >= kCopyPieceBytes) send_piece();
  }

  void end() {
    piece_.put_big_endian(std::int16_t{-1});
    send_piece();
    connection_.check_sent(PQputCopyEnd(connection_.native(), nullptr));
  }

 private:
  void send_piece() {
    send(piece_.view());
    piece_.clear();
  }
  // In parts, since libpq copies each, and the server limits a message.
  void send(Bytes bytes) {
    for (std::size_t sent = 0; sent < bytes.size(); sent += kMiB) {
      const Bytes part = bytes.substr(sent, kMiB);
      connection_.check_sent(PQputCopyData(connection_.native(), part.data(), static_cast<int>(part.size())));
      connection_.flush();
    }
  }

  postgres::Connection& connection_;
  ByteBuffer piece_;
  ByteBuffer converted_;
};

}  // namespace

bool has_binary_form(const PostgresTable& table, const Columns& columns, std::span<const Row> rows) {
  Columns converted;
  for (const std::uint16_t column : columns) {
    if (table.columns[column].takes_wire_form) continue;
    if (!table.columns[column].binary_form) return false;
    converted.push_back(column);
  }
  bool has_all = true;
  ByteBuffer scratch;
  for (const Row& row : converted.empty() ? rows.first(0) : rows) {
    for_each_of(converted, row.values, [&](std::size_t column, Value value) {
      scratch.clear();
      has_all &= !value.present() || table.columns[column].binary_form.append(value.bytes, scratch);
    });
  }
  return has_all;
}

std::uint64_t copy_in(postgres::Connection& connection, const PostgresTable& table, const PostgresStatement& statement,
                      std::span<const Row> rows) {
  connection.execute(statement.sql);
  CopyStream stream{connection};
  for (const Row& row : rows) stream.add_row(table, statement.from_values, row.values);
  stream.end();
  return connection.finish_statement().rows_affected();
}

}  // namespace redogate::replicat
