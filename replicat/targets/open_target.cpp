#include "replicat/targets/open_target.h"

#include "replicat/targets/kafka/kafka_target.h"
#include "replicat/targets/postgres/postgres_target.h"
#include "replicat/targets/sqlite/sqlite_target.h"

namespace redogate::replicat {

std::unique_ptr<Target> open_target(const Home& home, const Settings& settings, const CheckpointKey& key,
                                    const Signal* stop) {
  const postgres::Login& login = settings.database.login;
  if (settings.database.is_kafka()) return open_kafka_target(home, settings, key, stop);
  if (!login.database.starts_with(kSqlitePrefix))
    return open_postgres_target(login, settings.replicat.target, key, stop);
  return open_sqlite_target(home.resolve(login.database.substr(kSqlitePrefix.size())), settings.replicat.target, key);
}

}  // namespace redogate::replicat
