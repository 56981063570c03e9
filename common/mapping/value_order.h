// How to compare the values of a type that is neither a number, nor a date, nor plain text.
#pragma once

#include <functional>
#include <memory>

#include "common/change/table_definition.h"
#include "common/mapping/sort_keys.h"

namespace redogate {

struct ValueOrder {
  std::string type;                                     // Equal for values that can be compared with each other.
  std::function<SortKey(std::string_view)> sort_key{};  // None if they cannot be compared at all.
  std::string constants{};                              // What a constant looks like, for a message.
  bool has_order = true;                                // Else the keys tell only whether values are equal.
  std::function<bool(std::string_view)> admits{};       // A further test for what a value is compared with.
  bool takes_numbers = false;
  bool is_only_for_constants = false;  // Against anything else it is plain text.
};

// Null for a number, a date or plain text.
std::shared_ptr<const ValueOrder> value_order_of(const ColumnDefinition& column);

}  // namespace redogate
