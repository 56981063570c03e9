// What an extract and a pump both ask of TABLE statements, so that no column or row gets through by mistake.
#pragma once

#include <span>
#include <string>

#include "common/base/error.h"
#include "common/params/settings.h"

namespace redogate {

// Whether `rule` lets through a row, or one of these columns, that `other` keeps back. A rule that names its table
// outright is taken to mean the rows that it lets through.
bool is_looser(const TableRule& rule, const TableRule& other, std::span<const std::string> columns);
// The same for a table that may have any columns.
bool may_be_looser(const TableRule& rule, const TableRule& other);

Error unknown_column_error(const TableRule& rule, const std::string& name);

}  // namespace redogate
