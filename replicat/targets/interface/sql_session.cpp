#include "replicat/targets/interface/sql_session.h"

#include <fmt/core.h>

#include "common/base/random_id.h"

namespace redogate::replicat {

void SqlSession::index_scratch(const std::string& name, const std::vector<std::string>& key) {
  alter_scratch(fmt::format("CREATE INDEX redogate_scratch_{} ON {} ({}); {}", random_id(), name, join(key, ", "),
                            dialect().analysis_of(name)));
}

std::string SqlSession::create_tally(const std::string& name, const TargetTable& table, const std::string& query) {
  std::string tally = create_scratch(name, table, {}, "k");
  alter_scratch(fmt::format("ALTER TABLE {0} ADD v text; ALTER TABLE {0} ADD n bigint", tally));
  execute_reading(table, fmt::format("INSERT INTO {} {}", tally, query));
  execute(dialect().analysis_of(tally));
  return tally;
}

}  // namespace redogate::replicat
