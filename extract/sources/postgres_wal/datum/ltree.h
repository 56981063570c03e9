// Printers of the ltree extension's types.
#pragma once

#include <string>

#include "common/base/byte_reader.h"

namespace redogate::extract {

void append_ltree(ByteReader& stored, std::string& out);
void append_lquery(ByteReader& stored, std::string& out);
void append_ltxtquery(ByteReader& stored, std::string& out);

}  // namespace redogate::extract
