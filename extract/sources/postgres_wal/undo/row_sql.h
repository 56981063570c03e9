// The statement, in PL/pgSQL, that takes one change back. It fails unless the row is as the change has left it.
#pragma once

#include <set>
#include "common/change/change.h"
#include "common/change/xid.h"

namespace redogate::extract {

// The first column whose value the statement would need and the change lacks.
std::optional<std::string> column_lacking_for_undo(const Change& change);

// A temporary table that finds the rows of one with no key, so that each statement need not scan that.
struct RowFinder {
  std::set<std::size_t> unknown;  // The places of the columns that some change lacks, and that it therefore leaves out.

  std::string creation(const TableDefinition& table) const;
};

// `writer` is the transaction or subtransaction that made the change. `finder` may be null.
std::string undoing_statement(const Change& change, std::uint64_t xid, Xid writer, const RowFinder* finder);

}  // namespace redogate::extract
