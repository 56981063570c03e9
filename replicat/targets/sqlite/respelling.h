// SQLite has enums, arrays and composites as their text, which a renamed label or another set of fields puts out of
// date.
#pragma once

#include "common/change/object_change.h"
#include "replicat/targets/sqlite/database.h"

namespace redogate::replicat::sqlite {

// For DdlEffect::kRespell. Throws Refusal if it cannot tell what a value is to become.
void respell_column(const Database& database, const std::string& table, const Ddl& ddl);

}  // namespace redogate::replicat::sqlite
