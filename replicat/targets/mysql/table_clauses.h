// NOT NULL, defaults and foreign keys. Their records have only a statement, in PostgreSQL's SQL as an extract writes
// it.
#pragma once

#include "replicat/targets/mysql/translation.h"

namespace redogate::replicat::mysql {

Translation translate_clause(Client& client, const MappedDdl& ddl, const Table& table);

// A value of the source as a column's DEFAULT, for Client::execute_ddl(). Throws Refusal.
std::string default_for(const ColumnDefinition& source, const Column& column, Bytes value);

}  // namespace redogate::replicat::mysql
