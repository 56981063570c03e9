// The printer of PostGIS's geometry and geography, whose text is extended WKB in hexadecimal.
#pragma once

#include <string>

#include "common/base/byte_reader.h"

namespace redogate::extract {

void append_geometry(ByteReader& stored, std::string& out);

}  // namespace redogate::extract
