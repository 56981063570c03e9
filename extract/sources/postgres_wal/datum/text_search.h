// Printers of the full-text search types.
#pragma once

#include <string>

#include "common/base/byte_reader.h"

namespace redogate::extract {

void append_tsvector(ByteReader& stored, std::string& out);
void append_tsquery(ByteReader& stored, std::string& out);

// The same text, from the server's own and from the wire form.
std::string regrouped_tsquery(std::string_view text, Bytes wire);

}  // namespace redogate::extract
