#include "replicat/targets/open_target.h"

#include "replicat/targets/kafka/kafka_target.h"
#include "replicat/targets/postgres/postgres_target.h"
#include "replicat/targets/sqlite/sqlite_target.h"

namespace redogate::replicat {

std::unique_ptr<Target> open_target(const Home& home, const Settings& settings, const CheckpointKey& key,
                                    const Signal* stop) {
  const DatabaseSettings& database = settings.database;
  if (database.is_kafka()) return open_kafka_target(home, settings, key, stop);
  if (database.is_sqlite())
    return open_sqlite_target(home.resolve(database.sqlite_file()), settings.replicat.target, key);
  return open_postgres_target(database.login, settings.replicat.target, key, stop);
}

}  // namespace redogate::replicat
