#include "extract/sources/postgres_logical/protocol/messages.h"

#include <algorithm>

namespace redogate::extract::logical {
namespace {

Bytes take_name(ByteReader& reader, const char* what) {
  const Bytes name = reader.take(reader.rest().find('\0'), what);
  reader.skip(1, what);
  return name;
}

std::size_t take_column_count(ByteReader& reader) {
  const auto count = reader.read_big_endian<std::uint16_t>("a number of columns");
  if (count > reader.rest().size()) throw Malformed{"a message has fewer columns than it says"};
  return count;
}

void take_values(ByteReader& reader, std::vector<SentValue>& values) {
  values.resize(take_column_count(reader));
  for (SentValue& value : values) {
    switch (value.form = SentValue::Form{reader.read<char>("a value's form")}) {
      case SentValue::Form::kNull:
      case SentValue::Form::kUnchanged: value.bytes = {}; break;
      case SentValue::Form::kText:
      case SentValue::Form::kBinary:
        value.bytes = reader.take(reader.read_big_endian<std::uint32_t>("a value's length"), "a value");
        break;
      default: throw Malformed{"a value has an unknown form"};
    }
  }
}

}  // namespace

SentTable read_table(Bytes body) {
  ByteReader reader{body};
  SentTable table;
  table.oid = reader.read_big_endian<Oid>("a table");
  table.name.schema = take_name(reader, "a schema's name");
  table.name.table = take_name(reader, "a table's name");
  table.identity = reader.read<char>("a replica identity");
  table.columns.resize(take_column_count(reader));
  for (SentColumn& column : table.columns) {
    column.is_key = (reader.read<std::uint8_t>("a column's flags") & 1) != 0;
    column.name = take_name(reader, "a column's name");
    column.type = reader.read_big_endian<Oid>("a column's type");
    reader.skip(4, "a column's modifier");
  }
  reader.expect_end("a table");
  return table;
}

void read_row(MessageKind kind, Bytes body, SentRow& row) {
  ByteReader reader{body};
  reader.skip(sizeof(Oid), "a row's table");
  row.operation = kind == MessageKind::kInsert   ? Operation::kInsert
                  : kind == MessageKind::kUpdate ? Operation::kUpdate
                                                 : Operation::kDelete;
  char part = reader.read<char>("a row's part");
  row.old_row = part == 'O' ? OldRow::kWhole : part == 'K' ? OldRow::kKey : OldRow::kNotLogged;
  if (row.operation == (row.old_row == OldRow::kNotLogged ? Operation::kDelete : Operation::kInsert))
    throw Malformed{"an insert has an old row, or a delete has none"};
  if (row.old_row != OldRow::kNotLogged) {
    take_values(reader, row.old_values);
    if (row.operation == Operation::kDelete) return reader.expect_end("a delete");
    part = reader.read<char>("a row's part");
  }
  if (part != 'N') throw Malformed{"a change lacks its new row"};
  take_values(reader, row.new_values);
  reader.expect_end("a row");
}

std::vector<Oid> read_truncate(Bytes body) {
  ByteReader reader{body};
  std::vector<Oid> tables;
  auto left = reader.read_big_endian<std::uint32_t>("a number of tables");
  reader.skip(1, "a truncate's options");
  for (; left > 0; --left) tables.push_back(reader.read_big_endian<Oid>("a truncated table"));
  reader.expect_end("a truncate");
  return tables;
}

SentNote read_note(Bytes body) {
  ByteReader reader{body};
  SentNote note;
  note.is_transactional = (reader.read<std::uint8_t>("a message's flags") & 1) != 0;
  reader.skip(sizeof(Lsn), "a message's LSN");
  note.prefix = take_name(reader, "a message's prefix");
  note.content = reader.take(reader.read_big_endian<std::uint32_t>("a message's length"), "a message");
  reader.expect_end("a message");
  return note;
}

SentCommit read_commit(Bytes body) {
  constexpr Duration kFurthest = std::chrono::years{20'000};
  ByteReader reader{body};
  reader.skip(1, "a commit's flags");
  const Lsn lsn{reader.read_big_endian<std::uint64_t>("a commit's LSN")};
  const Lsn end{reader.read_big_endian<std::uint64_t>("a commit's end")};
  const Duration time{reader.read_big_endian<std::int64_t>("a commit's time")};
  reader.expect_end("a commit");
  if (lsn == Lsn{} || end <= lsn) throw Malformed{"a commit has an impossible place"};
  return {lsn, end, kPostgresEpoch + std::clamp(time, -kFurthest, kFurthest)};
}

}  // namespace redogate::extract::logical
