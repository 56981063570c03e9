// The printer of xml. It keeps a declaration only for a version other than 1.0 or a standalone, and never its encoding.
#pragma once

#include <string>

#include "common/base/byte_reader.h"

namespace redogate::extract {

void append_xml(ByteReader& stored, std::string& out);

}  // namespace redogate::extract
