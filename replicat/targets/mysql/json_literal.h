#pragma once

#include <string>

namespace redogate::replicat::mysql {

// An expression for a column of MySQL's type JSON. False if that has no form for one of the numbers.
bool append_json_literal(std::string_view json, std::string& out);

}  // namespace redogate::replicat::mysql
