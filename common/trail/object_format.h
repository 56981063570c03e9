// The bytes of a trail's DDL, sequence and large object records. docs/trail-format.md describes them.
#pragma once

#include "common/base/byte_reader.h"
#include "common/change/object_change.h"

namespace redogate::trail {

bool is_object_record(std::uint8_t kind);
void put_object_change(ByteBuffer& out, const ObjectChange& change);
ObjectChange read_object_change(ByteReader& reader, std::uint8_t kind);

}  // namespace redogate::trail
