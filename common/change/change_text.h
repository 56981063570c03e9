// Changes in words, for messages and the discard file.
#pragma once

#include "common/change/change.h"
#include "common/change/row_image.h"

namespace redogate {

// "id = 1, note = 'a'"
std::string describe_values(const TableDefinition& table, const std::vector<std::uint16_t>& columns,
                            const std::vector<Value>& values, std::size_t longest_value);

// The time, `what` and `reason`; then the change's whole images, if it is given.
std::string discard_entry(std::string_view what, std::string_view reason, const Change* change);

}  // namespace redogate
