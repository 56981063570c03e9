// From a value as a tuple stores it to the binary wire form that the trail carries.
#pragma once

#include "common/base/bytes.h"
#include "common/change/row_image.h"
#include "common/change/table_definition.h"

namespace redogate::extract {

// Appends a present value to a row image. `content` is without any header, and not compressed. Throws Malformed.
void put_wire_value(ValueType type, Bytes content, ByteBuffer& image);

// Puts what `print` appends to an empty string, which is reused unless it has grown large.
template <typename Print>
void put_text_value(ByteBuffer& image, Print print) {
  thread_local std::string spare;
  std::string text = std::move(spare);  // A value may have another within it.
  text.clear();
  print(text);
  put_value(image, Value::of(text));
  if (text.capacity() <= kMiB) spare = std::move(text);
}

}  // namespace redogate::extract
