// The columns and tables that the replicat makes.
#pragma once

#include "replicat/targets/mysql/client.h"

namespace redogate::replicat::mysql {

// An index takes 3,072 bytes.
inline constexpr std::uint32_t kCharactersOfIndex = 768;

// The source's own type if this server has it, and else the nearest that takes all its values.
std::string declaration_for(Client& client, const ColumnDefinition& column);
// For text or bytes of any length, a type that an index of so many columns can take whole. Else `declaration` itself.
std::string fit_for_index(const std::string& declaration, std::size_t columns);
std::string create_statement(Client& client, const TableDefinition& table, const TableName& name);  // With its key.

}  // namespace redogate::replicat::mysql
