// Printers of jsonpath. They differ in a number that has an accessor: (1).abs() or 1.abs().
#pragma once

#include <string>

#include "common/base/byte_reader.h"

namespace redogate::extract {

void append_jsonpath(ByteReader& stored, std::string& out);
void append_jsonpath_with_bare_numbers(ByteReader& stored, std::string& out);

}  // namespace redogate::extract
