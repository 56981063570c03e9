// What extensions create for themselves. The target's extension makes its own, so none of it is replicated.
#pragma once

#include "extract/sources/postgres_wal/dictionary/dictionary.h"

namespace redogate::extract {

// Of the schema and the event triggers that ADD DDLTRIGGER makes. They are never captured.
inline constexpr std::string_view kDdlTriggerPrefix = "redogate_ddl_";

std::optional<Oid> extension_of_table(const Dictionary& dictionary, Oid table);

// A member of an extension that is no configuration table, and so has no rows of users.
bool is_private_to_extension(const Dictionary& dictionary, Oid table);

// Where an extension such as pg_repack makes tables and types for its work, which are no members of it.
bool is_work_schema(const Dictionary& dictionary, std::string_view schema);

}  // namespace redogate::extract
