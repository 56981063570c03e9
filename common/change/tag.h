// A tag says who wrote a transaction: up to 7 bytes, in hexadecimal. Ordinary work has none.
#pragma once

#include <string>

#include "common/change/position.h"

namespace redogate {

inline constexpr std::string_view kUsualTag = "00";        // Of a replicat with no SETTAG.
inline constexpr std::string_view kForeignTag = "origin";  // Of a replication origin that is not a replicat's.
inline constexpr std::string_view kAnyTag = "+";

std::optional<std::string> normal_tag(std::string_view text);  // Nothing if it is no tag.

// A replicat gives its tag as its origin's position, which each commit record repeats. So a reader of the log needs
// no catalog of origins, whose numbers are reused.
Lsn origin_position_of(const std::string& tag);
std::string tag_at(Lsn origin_position);

}  // namespace redogate
