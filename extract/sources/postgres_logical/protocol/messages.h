// The messages of pgoutput, in version 2 of its protocol. All readers throw Malformed, and borrow their bytes.
#pragma once

#include <vector>

#include "common/change/change.h"
#include "extract/sources/postgres_wal/wal/ids.h"

namespace redogate::extract::logical {

enum class MessageKind : char {
  kBegin = 'B',
  kCommit = 'C',
  kOrigin = 'O',
  kTable = 'R',
  kType = 'Y',
  kInsert = 'I',
  kUpdate = 'U',
  kDelete = 'D',
  kTruncate = 'T',
  kNote = 'M',  // From pg_logical_emit_message().
  kStreamStart = 'S',
  kStreamStop = 'E',
  kStreamCommit = 'c',
  kStreamAbort = 'A',
  kCopiedRow = '+',  // Our own, only ever in a queue: a table's OID and a row image.
};

struct SentColumn {
  std::string name;
  Oid type = 0;
  bool is_key = false;

  friend bool operator==(const SentColumn&, const SentColumn&) = default;
};

// The table as it was when the rows that follow were written. It comes before its first row, and again after DDL.
struct SentTable {
  Oid oid = 0;
  TableName name;
  char identity = 0;  // relreplident
  std::vector<SentColumn> columns;

  friend bool operator==(const SentTable&, const SentTable&) = default;
};

struct SentValue {
  enum class Form : char { kNull = 'n', kUnchanged = 'u', kText = 't', kBinary = 'b' };

  Form form = Form::kNull;
  Bytes bytes{};
};

struct SentRow {
  Operation operation = Operation::kInsert;
  OldRow old_row = OldRow::kNotLogged;
  std::vector<SentValue> old_values;
  std::vector<SentValue> new_values;
};

struct SentNote {
  bool is_transactional = false;
  Bytes prefix;
  Bytes content;
};

struct SentCommit {
  Lsn lsn;  // Where its record begins,
  Lsn end;  // and where that ends.
  Timestamp time;
};

// Each takes what follows a message's kind, and the xid if it has one.
SentTable read_table(Bytes body);
inline Oid table_of_row(Bytes body) { return ByteReader{body}.read_big_endian<Oid>("a row's table"); }
void read_row(MessageKind kind, Bytes body, SentRow& row);
std::vector<Oid> read_truncate(Bytes body);
SentNote read_note(Bytes body);
SentCommit read_commit(Bytes body);

}  // namespace redogate::extract::logical
