#include "replicat/feeds/catalog.h"

#include <fmt/core.h>

namespace redogate::replicat {

TableName log_name_of(const TableName& base) { return {base.schema, "mlog$_" + base.table}; }

const FeedDialects& FeedCatalog::dialects() const {
  const FeedDialects* const found = target().feeds();
  if (found == nullptr) throw feed_mistake(target().description() + " keeps no change tables or materialized views");
  return *found;
}

bool FeedCatalog::exists() const {
  return target().feeds() != nullptr && target().tables().has_table(own_name("feed_tables"));
}

void FeedCatalog::install() const {
  if (!exists()) run_as_one(dialects().tables->installation());
}

void FeedCatalog::run_as_one(const std::string& statements) const { run(dialects().tables->as_one(statements)); }

void FeedCatalog::transact(const std::string& beginning, const std::function<void()>& work) const {
  try {
    run(beginning);
    work();
    run("COMMIT");
  } catch (const Error& error) {
    if (error.code() != Code::kConnectionLost) target().roll_back();
    throw;
  }
}

Mark FeedCatalog::mark_of_change_set() const {
  const Table set =
      ask(fmt::format("SELECT trail_id FROM {} WHERE group_name = {}", own("change_sets"), literal(group())));
  if (set.empty()) return {};
  const Table row =
      ask(fmt::format("SELECT timeline, lsn FROM {} WHERE group_name = {} AND trail_id = {}",
                      quoted(dialect().checkpoint_tables().checkpoints), literal(group()), literal(set[0][0])));
  return row.empty() ? Mark{}
                     : Mark{std::stoll(row[0][0]), static_cast<std::int64_t>(to_number(parse_lsn(row[0][1]).value()))};
}

}  // namespace redogate::replicat
