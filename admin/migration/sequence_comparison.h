// Whether the target's sequences would hand out a number that the source's already have.
#pragma once

#include "admin/migration/findings.h"
#include "admin/migration/rendezvous.h"
#include "admin/migration/sides.h"

namespace redogate::admin {

Findings compare_sequences(Sides& sides, Rendezvous& rendezvous);

}  // namespace redogate::admin
