// What to do between two readings of the catalogs that differ. The DDL lies somewhere in that window, and the stream
// does not say where.
//
// DDL that lets more rows in does no harm if it comes early: a new column or label, a wider type, a dropped constraint.
// So that is written when the window opens. DDL that lets fewer in, and all renames and drops, do no harm if they come
// late, at the second reading's mark. In between, the target's tables take the rows from before and after the DDL
// alike. A row from before a column was added gets the value that the source has given such rows since.
//
// That leaves DDL which changes values, or which rows cannot be shown to fit. Its tables are in doubt. They take no
// changes in the window, and are copied afresh at the mark.
#pragma once

#include "extract/sources/postgres_logical/schema/edits.h"
#include "extract/sources/postgres_logical/schema/reading.h"

namespace redogate::extract::logical {

struct Window {
  Edits early;
  std::map<Oid, std::string_view> doubts;  // Each with its reason.
};

// Each of the Relations is of its reading's dictionary. `is_at_mark` says that all truncates have been seen.
Window plan_window(const SchemaState& state, const Relations& now, const Relations& later, bool is_at_mark);

// These two only matter if a change of the table comes in the window, with the name that it had then.
bool has_left_capture(const SchemaState& state, const Relations& later, const Relation& table, const TableName& name);
bool may_get_rows_out_of_bounds(const SchemaState& state, const Relations& later, const Relation& table);

}  // namespace redogate::extract::logical
