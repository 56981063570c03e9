// What binding a table is like on every target.
#pragma once

#include "common/base/error.h"
#include "replicat/targets/interface/target.h"

namespace redogate::replicat {

// For each source column, its place among `target_columns`: by exact name, or else ignoring case.
// `addition` gives the statement that adds a column which is missing.
std::vector<std::size_t> pair_columns(const TableDefinition& source, const TableName& target,
                                      const std::vector<std::string>& target_columns,
                                      std::string (*addition)(const TableName&, const ColumnDefinition&));

Columns key_columns(const TableDefinition& source);
Columns locating_columns(const TargetTable& table);
// With no key, a row is found without the large values that its update has left unchanged, and so out of the log. All
// rows that match must then be equal in those too.
Columns unknown_in_locator(const TargetTable& table, Bytes locator);
Columns locating_columns(const TargetTable& table, const Columns& unknown);

// Whether two values of this column are equal only if their bytes are.
bool is_equal_only_as_bytes(const ColumnDefinition& column);

// The computed columns that a write must bring out as in `image`: those that it has, unless only a part of it is
// written.
void choose_computed(const TargetTable& table, const Columns& written, const std::vector<Value>& image,
                     Columns& chosen);

// `column` is the target's, in words.
Refusal altered_value(std::string_view column, std::string_view value);
Refusal replaced_value(std::string_view column, std::string_view value);  // By a generated one.

void check_money(const TargetTable& table);  // Throws if an amount would be off by a power of ten.

Error second_writer(const CheckpointKey& key, std::string_view target);

// The target lacks the table or a column, or cannot use them; or the MAP does not fit.
bool is_unfit_table(const Error& error);

}  // namespace redogate::replicat
