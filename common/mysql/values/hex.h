#pragma once

#include <optional>
#include <string>

#include "common/base/bytes.h"

namespace redogate::mysql {

std::string to_hex(Bytes bytes);
std::optional<std::string> from_hex(std::string_view digits);

}  // namespace redogate::mysql
