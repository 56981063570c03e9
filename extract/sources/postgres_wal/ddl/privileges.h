// Owners and privileges, as the log has them. They need no answer from the server, and so are never late.
#pragma once

#include "common/change/definition.h"
#include "extract/sources/postgres_wal/ddl/script.h"

namespace redogate::extract {

// Notes the owner and the lists of privileges of an object, from its catalog's row.
void read_privileges(const Dictionary& dictionary, Bytes row, Object& object);

// Nothing if the log has not shown it in full.
std::optional<Access> access_of(const Dictionary& dictionary, const Object& object);
std::optional<Access> access_of_large_object(const Dictionary& dictionary, Oid owner, Bytes list);

// Write the record that gives a new object its access; and that for what has changed of it.
void give_access(Script& script, const Object& object, bool mapped);
void change_access(Script& script, const Difference& difference);

// A table, view or schema that a rename takes out of capture gets no later REVOKE. So only its owner keeps any rights.
void close_what_leaves_capture(Script& script);

// For a row of pg_authid that the dictionary does not have yet. Nothing if the role is new, or keeps its name.
std::optional<Ddl> rename_of_role(const Dictionary& dictionary, Bytes row);

}  // namespace redogate::extract
