// The order in which materialized views can be filled.
#pragma once

#include "extract/sources/source_snapshot.h"

namespace redogate::extract {

// For those that `is_wanted`. Each comes after those that it reads, also through views and functions.
std::vector<ViewRefresh> plan_view_refreshes(postgres::Connection& connection,
                                             const std::function<bool(const TableName&)>& is_wanted);

}  // namespace redogate::extract
