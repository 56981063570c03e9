// The rows that the target's tables have before a copy: when they may go, and their removal.
#pragma once

#include "admin/migration/load_plan.h"
#include "admin/migration/load_session.h"

namespace redogate::admin {

void check_no_other_rows_are_lost(const LoadUnit& unit, bool empties, LoadSession& session);
void check_has_no_rows(const LoadUnit& unit, LoadSession& session);
Error has_rows_error(const std::string& table);

// An extension's table keeps its rows in the first, and loses those of its users in the second.
void empty_existing_tables(const LoadUnit& unit, LoadSession& session);
void clear_users_rows(const TableLoad& load, LoadSession& session);

}  // namespace redogate::admin
