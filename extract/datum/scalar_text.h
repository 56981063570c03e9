// The built-in types without parts that the trail carries as the server's text: geometry, network, bits and the like.
#pragma once

#include <string>

#include "common/base/bytes.h"
#include "extract/wal/ids.h"

namespace redogate::extract {

bool is_text_scalar(Oid type);

// `content` is the stored value without any header. Throws Malformed.
void append_scalar_text(Oid type, Bytes content, std::string& out);

}  // namespace redogate::extract
