// What the commands of a migration share.
#pragma once

#include "admin/commands/call.h"
#include "admin/migration/pairing.h"

namespace redogate::admin {

Pairing take_pairing(Call& call);  // REPLICAT group, FROM EXTRACT group

}  // namespace redogate::admin
