// Checks TABLE statements against the dictionary, so that a mistake shows before the first record.
#pragma once

#include <functional>

#include "common/params/settings.h"
#include "extract/sources/findings.h"
#include "extract/sources/postgres_wal/dictionary/dictionary.h"

namespace redogate::extract {

Findings check_tables(const Dictionary& dictionary, const TableSelection& selection);  // For ADD EXTRACT.

// The dictionary may be behind the server, so `is_known` has the last word on a name that it lacks. And a restart
// must not fail over a table that only a wildcard takes in, which may never be written to.
Findings check_tables_at_start(const Dictionary& dictionary, const TableSelection& selection,
                               const std::function<bool(const TableName&)>& is_known);
// The same, but it logs the warnings and throws the first error.
void check_tables_of_run(const Dictionary& dictionary, const TableSelection& selection,
                         const std::function<bool(const TableName&)>& is_known);

}  // namespace redogate::extract
