// The objects that are neither relations nor types: functions, operators, collations, extensions and the like.
#pragma once

#include "extract/sources/postgres_wal/ddl/script.h"

namespace redogate::extract {

// Nothing if the catalog has no such objects, or the row's schema is gone.
std::optional<Object> read_named_object(const Dictionary& dictionary, const Relations& relations, Catalog catalog,
                                        Bytes row);

// As DROP and ALTER take it, were it called `name`: FUNCTION s.f(int4).
SqlText reference_to(const Object& object, const ObjectName& name);

// After the schemas and types have their new names, since a function is named by its types too.
void rename_named_objects(Script& script);

}  // namespace redogate::extract
