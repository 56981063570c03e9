// Compares the definitions, owners and grants of what TABLE and MAP take in, between PostgreSQL servers.
#pragma once

#include "admin/migration/findings.h"
#include "admin/migration/rendezvous.h"
#include "admin/migration/sides.h"

namespace redogate::admin {

Findings compare_schemas(Sides& sides, Rendezvous& rendezvous);

}  // namespace redogate::admin
