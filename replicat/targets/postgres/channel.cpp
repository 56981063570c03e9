#include "replicat/targets/postgres/channel.h"

#include <libpq-fe.h>
#include <sys/socket.h>

#include "common/change/value_text.h"
#include "replicat/targets/interface/refusal.h"
#include "replicat/targets/postgres/inspector.h"
#include "replicat/targets/postgres/search_path.h"
#include "replicat/targets/postgres/session.h"

namespace redogate::replicat {
namespace {

constexpr const char* kBlockingQuery =
    "SELECT FROM pg_catalog.pg_locks WHERE NOT granted AND "
    "pg_catalog.pg_backend_pid() = ANY (pg_catalog.pg_blocking_pids(pid)) LIMIT 1";

constexpr const char* kCapacityQuery = R"(
  SELECT pg_catalog.inet_server_addr() IS NOT DISTINCT FROM pg_catalog.inet_client_addr(),
         pg_catalog.current_setting('max_parallel_workers'),
         greatest(0, least(pg_catalog.current_setting('max_connections')::int4 - (SELECT pg_catalog.count(*) FROM pg_catalog.pg_stat_activity),
                           (SELECT nullif(rolconnlimit, -1) FROM pg_catalog.pg_roles WHERE rolname = session_user),
                           (SELECT nullif(datconnlimit, -1) FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database()))))";

class PostgresChannel final : public Channel {
 public:
  PostgresChannel(postgres::Connection connection, const CheckpointRow& checkpoint, const TargetOptions& options)
      : connection_{std::move(connection)}, checkpoint_{checkpoint}, options_{options} {
    connection_.execute("SET synchronous_commit = off");
    open_next();
  }

  bool apply_steps(std::span<const Step> steps) override {
    return succeeds([&] {
      narrow_path_if_bound_anew(steps);
      return runner_.run(steps);
    });
  }
  bool commit(Csn from, const Transaction& last, Bytes origins) override {
    return commit_with(checkpoint_.move_or_fail(from, last), origins);
  }
  bool commit_ahead(AppliedAhead range, Bytes origins) override {
    return commit_with(checkpoint_.note_ahead_or_fail(range), origins);
  }
  void roll_back() override {
    if (!runner_.withdraw_opening()) connection_.execute("ROLLBACK");
    latest_binding_ = 0;
    open_next();
  }
  bool holds_up_others() override {
    return !succeeds([&] { return connection_.query_often(kBlockingQuery).rows() == 0; });
  }
  void close() override { ::shutdown(PQsocket(connection_.native()), SHUT_RDWR); }

 private:
  // Tables are bound anew after DDL, which may have brought a look-alike.
  void narrow_path_if_bound_anew(std::span<const Step> steps) {
    const std::uint64_t before = latest_binding_;
    for (const Step& step : steps)
      latest_binding_ = std::max(latest_binding_, static_cast<const PostgresTable*>(step.table)->id);
    if (latest_binding_ != before) connection_.execute(narrowing_statement(false));
  }

  void open_next() {
    std::vector<StepRunner::Control> opening{{"BEGIN"}, checkpoint_.share()};
    if (!options_.tag.empty()) opening.push_back({tagging_statement(options_)});
    runner_.open_with(std::move(opening));
  }

  bool commit_with(const StepRunner::Control& progress, Bytes origins) {
    std::vector<StepRunner::Control> closing{progress};
    if (!origins.empty()) closing.push_back({origins_statement("$1"), {value_text(ValueType::kBytea, origins)}});
    closing.push_back({"COMMIT"});
    if (!succeeds([&] {
          runner_.written().check(connection_);
          return runner_.run(closing);
        }))
      return false;
    open_next();
    return true;
  }

  // Whatever else went wrong will do so again on the replicat's own connection, which explains it.
  template <typename Work>
  bool succeeds(Work work) const {
    try {
      return work();
    } catch (const postgres::SqlError& error) {
      if (!is_exhaustion(error.sqlstate())) throw_if_passing(error, options_);
      return false;
    }
  }

  postgres::Connection connection_;
  const CheckpointRow& checkpoint_;
  const TargetOptions& options_;
  std::uint64_t latest_binding_ = 0;
  StepRunner runner_{connection_, [](const auto& error) { throw postgres::SqlError{error.value()}; }};
};

}  // namespace

std::unique_ptr<Channel> make_channel(postgres::Connection connection, const CheckpointRow& checkpoint,
                                      const TargetOptions& options) {
  return std::make_unique<PostgresChannel>(std::move(connection), checkpoint, options);
}

// Under SETTAG each connection also takes one of a few replication origins.
Capacity ask_capacity(postgres::Connection& connection, const TargetOptions& options) {
  const postgres::Result found = connection.query(kCapacityQuery);
  return {.is_on_this_machine = found.boolean(0, 0),
          .workers = static_cast<std::size_t>(found.integer(0, 1)),
          .spare_connections = options.tag.empty() ? static_cast<std::size_t>(found.integer(0, 2)) : 0};
}

}  // namespace redogate::replicat
