// From a stored value to the text that the server prints for it. The wire forms of nested types hold the source's
// OIDs, which mean nothing on a target, so the trail carries those as text.
#pragma once

#include "extract/sources/postgres_wal/datum/stored_type.h"

namespace redogate::extract {

// `content` is without any header, and not compressed. Throws Malformed.
void append_output_text(const StoredType& type, Bytes content, std::string& out);

// The value as a row image has it: in wire form or as text, as its type is carried.
std::string carried_value(const StoredType& type, Bytes content);

// The same, of the element of a stored array of one.
std::string carried_only_element(const StoredType& element, Bytes array);

}  // namespace redogate::extract
