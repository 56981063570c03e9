// WARNLONGTRANS
#pragma once

#include "extract/sources/source.h"

namespace redogate::extract {

void warn_of_long_transactions(Source& source, Duration age);

}  // namespace redogate::extract
