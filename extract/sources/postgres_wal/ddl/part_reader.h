// Reads the defaults, constraints, indexes and attachments of a table or domain from the dictionary.
#pragma once

#include "extract/sources/postgres_wal/ddl/model.h"
#include "extract/sources/postgres_wal/dictionary/sql_writer.h"

namespace redogate::extract {

std::vector<Part> read_table_parts(const Dictionary& dictionary, SqlWriter& writer, const Object& table);
std::vector<Part> read_domain_parts(const Dictionary& dictionary, SqlWriter& writer, const TypeRow& domain);

SqlText partitioning_of(const Dictionary& dictionary, SqlWriter& writer, Oid table);  // Throws Underivable.
std::string sequence_options(const SequenceRow& sequence);                            // But for its type.

}  // namespace redogate::extract
