#pragma once

#include <string>

#include "common/base/bytes.h"

namespace redogate::extract {

// Appends the text that PostgreSQL prints for a stored jsonb, nested to any depth. Throws Malformed.
void append_jsonb_text(Bytes content, std::string& out);

}  // namespace redogate::extract
