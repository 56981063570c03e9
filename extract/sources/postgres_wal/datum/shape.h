#pragma once

#include "extract/sources/postgres_wal/datum/stored_type.h"

namespace redogate::extract {

TypeKind kind_of(const StoredType& type);
TypeShape shape_of(const StoredType& type);  // As a trail describes it: without dropped fields.

}  // namespace redogate::extract
