// From a value as a tuple stores it to the binary wire form that the trail carries.
#pragma once

#include "common/base/bytes.h"
#include "common/change/table_definition.h"

namespace redogate::extract {

// Appends a present value to a row image. `content` is without any header, and not compressed. Throws Malformed.
void put_wire_value(ValueType type, Bytes content, ByteBuffer& image);

}  // namespace redogate::extract
