#pragma once

#include "replicat/apply/router.h"

namespace redogate::replicat {

// Has the router forget the routes that this DDL can put out of date, and no others. Call it before the DDL is applied
// and again afterwards, since that can both part tables and join them.
void forget_outdated_routes(Router& router, Target& target, const Ddl& ddl);

}  // namespace redogate::replicat
