#include "common/base/background.h"

namespace redogate {

bool has_threads() { return true; }

}  // namespace redogate
