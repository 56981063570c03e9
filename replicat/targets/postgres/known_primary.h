// dirchk/GROUP.primary: the timeline on which the target was last seen, if TARGETDB has several hosts. Without it, a
// replicat that is restarted would take a primary that has been replaced.
#pragma once

#include "common/daemon/home.h"

namespace redogate::replicat {

inline constexpr std::string_view kKnownPrimaryExtension = ".primary";

// The first call for a login tells this process what the file has. Later ones store what the process has seen since.
void share_known_primary(const Home& home, const std::string& group, const postgres::Login& login, bool may_write);

}  // namespace redogate::replicat
