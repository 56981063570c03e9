// From the server's text for a value to the binary form that the trail carries. pgoutput sends all values in binary or
// all as text, so one column of another type makes this needed for the rest.
#pragma once

#include "common/change/row_image.h"
#include "common/change/table_definition.h"

namespace redogate::extract::logical {

// Appends a present value to a row image. `text` is as printed under the settings of our sessions. Throws Malformed.
void put_from_text(ValueType type, Bytes text, ByteBuffer& image);

}  // namespace redogate::extract::logical
