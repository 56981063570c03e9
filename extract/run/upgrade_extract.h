#pragma once

#include "extract/sources/source.h"

namespace redogate::extract {

// Moves a stopped extract, with its trails, to the server that a major upgrade has made of its source. Returns the LSN
// at which capture goes on.
Lsn upgrade_extract(const Home& home, const Settings& settings, const UpgradeRequest& request, const Notify& warn);

}  // namespace redogate::extract
