// A slot sends nothing of sequences, so they are read.
#pragma once

#include "common/postgres/connection.h"
#include "extract/sources/postgres_logical/schema/reading.h"

namespace redogate::extract::logical {

using NamedSequences = std::vector<std::pair<Oid, TableName>>;

NamedSequences captured_sequences(const Dictionary& dictionary, const Relations& relations);

struct SequenceReading {
  SequenceStates states;
  std::optional<TableName> missed;  // One that DDL has locked, renamed or dropped.
};
SequenceReading read_sequences(postgres::Connection& connection, const NamedSequences& sequences);

}  // namespace redogate::extract::logical
