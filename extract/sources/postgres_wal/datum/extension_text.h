// Printers of the extension types that are flat lists: hstore, cube and those of pgvector.
#pragma once

#include <string>

#include "common/base/byte_reader.h"

namespace redogate::extract {

void append_hstore(ByteReader& stored, std::string& out);
void append_cube(ByteReader& stored, std::string& out);
void append_vector(ByteReader& stored, std::string& out);
void append_halfvec(ByteReader& stored, std::string& out);
void append_sparsevec(ByteReader& stored, std::string& out);

}  // namespace redogate::extract
