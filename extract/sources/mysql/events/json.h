// MySQL's binary JSON, as the text that the server prints for it. Both throw Malformed.
#pragma once

#include <string>

#include "common/base/bytes.h"

namespace redogate::extract::binlog {

std::string json_text(Bytes binary);
std::string edited_json_text(Bytes binary, Bytes edits);  // Those of a partial update.

}  // namespace redogate::extract::binlog
