// Compares large objects by hashes that the two servers compute, and repairs them.
#pragma once

#include "admin/migration/findings.h"
#include "admin/migration/rendezvous.h"
#include "admin/migration/sides.h"

namespace redogate::admin {

Findings compare_large_objects(Sides& sides, Rendezvous& rendezvous);

}  // namespace redogate::admin
