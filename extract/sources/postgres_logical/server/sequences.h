// A slot sends nothing of sequences, so they are read.
#pragma once

#include "common/postgres/connection.h"
#include "extract/sources/postgres_logical/schema/reading.h"

namespace redogate::extract::logical {

using NamedSequences = std::vector<std::pair<Oid, TableName>>;

NamedSequences captured_sequences(const Dictionary& dictionary, const Relations& relations);
// It leaves out one that DDL has locked, renamed or dropped. The next reading has that.
SequenceStates read_sequences(postgres::Connection& connection, const NamedSequences& sequences);

}  // namespace redogate::extract::logical
