// The log has no rows of materialized views, so a cutover computes them afresh on the target.
#pragma once

#include "admin/migration/load_session.h"

namespace redogate::admin {

// Those that are mapped, that the target has, and that are not `excluded`. Returns how many. After a failure some have
// no data, until it is called again.
std::size_t refresh_materialized_views(const Pairing& pair, const std::vector<extract::ViewRefresh>& refreshes,
                                       const std::vector<TablePattern>& excluded, LoadSession& session);

}  // namespace redogate::admin
