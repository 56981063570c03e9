// SOURCEISTABLE: writes the captured tables as one transaction, in the form of a trail. Its tag is the snapshot.
#pragma once

#include "common/daemon/daemon.h"

namespace redogate::extract {

void write_load_file(Daemon& daemon);

}  // namespace redogate::extract
