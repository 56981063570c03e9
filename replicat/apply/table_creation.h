// Creates the tables that a replicat makes for itself: change tables, view logs, and all tables of a target that starts
// with none. This is a step of its own before a route is resolved, which only reads the target's definitions.
#pragma once

#include "replicat/apply/router.h"

namespace redogate::replicat {

// The destination's table, its exception tables and its log. A feed that exists gets the source's new columns.
void create_tables(const Router& router, Target& target, const TableDefinition& source, const Destination& destination);

// For all that Router::routes() is about to resolve, or Router::change_table_routes(). Nothing if it has done so.
void create_tables_for_routes(Router& router, Target& target, const TablePointer& source);
void create_change_tables(const Router& router, Target& target, const TablePointer& source);

}  // namespace redogate::replicat
