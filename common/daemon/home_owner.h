#pragma once

#include "common/daemon/home.h"

namespace redogate {

// A process of root's becomes the user who owns the home. The files that root made there would lock that user out.
void become_owner_if_root(const Home& home);

}  // namespace redogate
