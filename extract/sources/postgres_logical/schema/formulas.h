// Before version 18 a slot sends no generated column, and the source computes it again, a while after the row was
// written. What is built in gives the same value then. What users have made may have changed.
#pragma once

#include "extract/sources/postgres_logical/schema/edits.h"
#include "extract/sources/postgres_logical/schema/reading.h"
#include "extract/sources/postgres_wal/dictionary/ddl_rows.h"

namespace redogate::extract::logical {

struct GeneratedColumn {
  AttributeRow column;
  DefaultRow formula;

  bool is_built_in() const;         // With all its functions, operators, types and collations.
  bool depends_on_session() const;  // The server takes a cast to text for immutable, also where a setting has a say.
};

std::vector<GeneratedColumn> generated_columns(const Dictionary& dictionary);  // The stored ones.
std::set<Oid> tables_whose_formulas_may_change(const Reading& reading, const Edits& edits);

}  // namespace redogate::extract::logical
