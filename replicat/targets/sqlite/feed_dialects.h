// Change tables and materialized views on SQLite. The target must outlive what these give.
#pragma once

#include "replicat/targets/interface/feed_dialects.h"

namespace redogate::replicat::sqlite {

std::unique_ptr<FeedTableDialect> make_feed_table_dialect(Target& target);
std::unique_ptr<SubscriptionDialect> make_subscription_dialect(Target& target);
std::unique_ptr<ViewDialect> make_view_dialect(Target& target);

}  // namespace redogate::replicat::sqlite
