#pragma once

#include "common/base/error.h"

namespace redogate::admin {

// What the operator has asked for cannot be done, as it was put or as the groups stand.
inline Error mistake(std::string_view cause, std::string_view next_step = "") {
  return {Code::kCommand, cause, next_step};
}

}  // namespace redogate::admin
