// The statement, in PL/pgSQL, that takes one change back. It fails unless the row is as the change has left it.
#pragma once

#include "common/change/change.h"

namespace redogate::extract {

// The first column whose value the statement would need and the change lacks.
std::optional<std::string> column_lacking_for_undo(const Change& change);

// `place` is where the change has put its row, as a ctid, or empty. It spares a table with no key a scan.
std::string undoing_statement(const Change& change, std::uint64_t xid, std::string_view place);

}  // namespace redogate::extract
