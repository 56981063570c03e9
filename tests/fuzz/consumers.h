// What reads the values that a trail carries.
#pragma once

#include "common/base/bytes.h"
#include "common/change/table_definition.h"

namespace redogate::fuzz {

void expect_json(Bytes text);

// As text, and as Debezium has it in each of its modes. Throws Malformed.
void present_value(const ColumnDefinition& column, Bytes carried);

}  // namespace redogate::fuzz
