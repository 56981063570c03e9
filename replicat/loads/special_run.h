// SPECIALRUN: applies the file that SOURCEISTABLE wrote, as one transaction, and notes its snapshot in the target.
#pragma once

#include "common/daemon/daemon.h"

namespace redogate::replicat {

void apply_load_file(Daemon& daemon);

}  // namespace redogate::replicat
