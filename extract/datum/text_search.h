// Printers of the full-text search types.
#pragma once

#include <string>

#include "common/base/byte_reader.h"

namespace redogate::extract {

void append_tsvector(ByteReader& stored, std::string& out);
void append_tsquery(ByteReader& stored, std::string& out);

}  // namespace redogate::extract
