// The type and the default in a column's definition. Both throw Malformed.
#pragma once

#include "common/mysql/schema/table.h"
#include "common/mysql/schema/tokens.h"

namespace redogate::mysql {

void read_type(Words& words, const Dialect& dialect, Column& column);
Default read_default(Words& words);
void make_binary(ColumnType& type);  // As the character set of that name does.

std::string escaped_literal(std::string_view text);  // For a session that takes backslashes as escapes.

}  // namespace redogate::mysql
