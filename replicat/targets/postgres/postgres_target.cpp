#include "replicat/targets/postgres/postgres_target.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include <algorithm>

#include "replicat/apply/binding.h"
#include "replicat/targets/postgres/checkpoint_row.h"
#include "replicat/targets/postgres/objects.h"
#include "replicat/targets/postgres/pipeline.h"
#include "replicat/targets/postgres/statements.h"

namespace redogate::replicat {
namespace {

using postgres::SqlError;

constexpr std::size_t kFewestRowsInSet = 3;
constexpr std::size_t kFewestRowsInCopy = 200;
constexpr std::size_t kMostColumnsInSet = 1600;  // A select list has room for few more.
constexpr std::size_t kCopyPieceBytes = 64 * kKiB;
constexpr std::size_t kMostPrepared = 4000;

const std::string kBegin = "begin";
const std::string kDeferConstraints = "defer_constraints";
const std::string kMoveCheckpoint = "move_checkpoint";

// Whatever the role's own settings are: no timeout cuts a long transaction short, no policy hides a row, text means
// what the trail means by it, and a row is found through its index however small its table once was.
constexpr const char* kSessionSettings =
    "SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0; SET row_security = off; "
    "SET default_transaction_isolation = 'read committed'; SET timezone = 'UTC'; SET datestyle = 'ISO'; "
    "SET intervalstyle = 'postgres'; SET extra_float_digits = 1; SET enable_seqscan = off; SET enable_hashjoin = off; "
    "SET enable_mergejoin = off; SET enable_memoize = off; SET jit = off; SET plan_cache_mode = force_generic_plan; "
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4; "
    "SET array_nulls = on; SET lc_monetary = 'C'; SET xmloption = content; SET standard_conforming_strings = on";

// A deadlock, a lock timeout, a cancel, a lack of resources, a server that is read-only for now.
void throw_if_passing(const SqlError& error) {
  for (const std::string_view prefix : {"40", "53", "55P03", "57", "25006"}) {
    if (error.sqlstate().starts_with(prefix)) {
      throw Error{Code::kTargetBusy, fmt::format("the target cannot take changes for now: {}", error.cause()), ""};
    }
  }
}

postgres::Connection connect(const postgres::Login& login, TargetOptions options, const std::string& group,
                             const Signal* stop) {
  postgres::Connection connection{login, "redogate-replicat " + group, stop};
  connection.execute(kSessionSettings);
  try {
    if (options.suppress_triggers) connection.execute("SET session_replication_role = replica");
  } catch (const SqlError& error) {
    throw Error{Code::kTargetUnfit,
                fmt::format("cannot keep the target's triggers and cascades off: {}", error.cause()),
                fmt::format("As a superuser, run GRANT SET ON PARAMETER session_replication_role TO {}; or let them "
                            "fire, with DBOPTIONS NOSUPPRESSTRIGGERS.",
                            display_name(PQuser(connection.native())))};
  }
  connection.check_sent(PQsetnonblocking(connection.native(), 1) == 0 ? 1 : 0);  // So that a lock cannot block a stop.
  return connection;
}

class PostgresTarget final : public Target {
 public:
  PostgresTarget(const postgres::Login& login, TargetOptions options, const CheckpointKey& key, const Signal* stop)
      : connection_{connect(login, options, key.group, stop)}, options_{options}, checkpoint_{connection_, key} {}

  std::string description() const override { return connection_.description(); }
  void check_connection() override { connection_.take_input(false); }
  std::optional<Csn> read_checkpoint() override {
    return on_own_table([&] { return checkpoint_.read(); });
  }
  void create_checkpoint() override {
    on_own_table([&] { checkpoint_.create(); });
  }
  void remove_checkpoint() override {
    on_own_table([&] { checkpoint_.remove(); });
  }
  void make_durable() override {
    on_own_table([&] { checkpoint_.commit_synchronously(); });
  }
  Presence look_for(const TableName& name) override { return look_for_table(connection_, name); }
  bool has_table(const TableName& name) override { return kind_of_relation(connection_, name) != 0; }
  bool is_partitioned(const TableName& name) override { return kind_of_relation(connection_, name) == 'p'; }
  std::vector<std::uint32_t> partition_bounds(const TableName& name) override { return ask_partition_bounds(connection_, name); }
  std::unique_ptr<TargetTable> bind(const TableDefinition& source, const TableName& name) override {
    return describe_table(connection_, source, name, !options_.suppress_triggers);
  }

  // Nothing is sent yet, so that it can share a round trip with the first changes.
  void begin(Csn from, const Transaction& last) override {
    if (prepared_ == 0 || prepared_ > kMostPrepared) start_generation();
    unsent_begin_ = checkpoint_.move_parameters(from, last);
    has_savepoint_ = false;
  }
  void set_savepoint() override {
    run_control(std::exchange(has_savepoint_, true) ? "RELEASE batch; SAVEPOINT batch" : "SAVEPOINT batch");
  }
  void roll_back_to_savepoint() override { run_control("ROLLBACK TO batch"); }
  void commit() override {
    if (std::string_view{PQcmdStatus(run_control("COMMIT").native())} != "COMMIT") {
      abort_on_broken_invariant("a target transaction that has failed is not committed");
    }
  }
  void roll_back() override {
    if (!std::exchange(unsent_begin_, std::nullopt)) connection_.execute("ROLLBACK");
  }

  bool apply_steps(std::span<const Step> steps) override {
    try {
      for (const Step& step : steps) forget_rare_statements(table_of(step));
      for (const Step& step : steps) {
        if (kind_of(step) != StatementKind::kCopy) prepared(table_of(step), kind_of(step), step.columns);
      }
      send_begin();
      for (const Step& step : steps) {
        if (kind_of(step) != StatementKind::kCopy) {
          send(step);
        } else if (!finish_pipeline() || !copy(step)) {
          return false;
        }
      }
      return finish_pipeline();
    } catch (const SqlError& error) {
      throw_if_passing(error);
      return false;
    }
  }

  bool apply_row(Action action, TargetTable& bound, const Columns& columns, Row row) override {
    auto& table = static_cast<PostgresTable&>(bound);
    if (action == Action::kInsert) return run(table, StatementKind::kInsert, columns, row, Pipeline::kAnyCount);
    if (action != Action::kUpdate) return run(table, StatementKind::kDelete, {}, row, 1);
    const auto is_identity = [&](std::size_t column) { return table.columns[column].always_identity; };
    return run(table, StatementKind::kUpdate, columns, row, 1) ||
           (std::ranges::any_of(columns, is_identity) && run(table, StatementKind::kMove, columns, row, 1));
  }

  bool is_taken(TargetTable& table, Bytes image, Bytes except) override {
    return run(static_cast<PostgresTable&>(table), StatementKind::kIsTaken, {}, {image, except}, 1);
  }

  void truncate(std::span<TargetTable* const> tables) override {
    in_transaction([&] {
      const bool by_delete =
          options_.suppress_triggers && connection_.query(outside_reference_query(tables)).rows() > 0;
      connection_.execute(emptying_statements(tables, by_delete));
    });
  }

  std::string apply_ddl(const MappedDdl& ddl) override {
    if (std::exchange(has_savepoint_, false)) run_control("RELEASE batch");
    return in_transaction([&] { return run_ddl(connection_, ddl); });
  }
  bool set_sequence(const SequenceValue& sequence, const TableName& name, const TableName& owner) override {
    return in_transaction([&] { return replicat::set_sequence(connection_, sequence, name, owner); });
  }
  bool change_large_object(const LargeObjectChange& change) override {
    in_transaction([&] { run_large_object_change(connection_, change); });
    return true;
  }

 private:
  static PostgresTable& table_of(const Step& step) { return static_cast<PostgresTable&>(*step.table); }

  static StatementKind kind_of(const Step& step) {
    using enum StatementKind;
    const PostgresTable& table = table_of(step);
    const bool as_set = !step.one_by_one && step.rows.size() >= kFewestRowsInSet &&
                        step.columns.size() + table.key.size() <= kMostColumnsInSet;
    if (step.action == Action::kUpdate) return as_set ? kUpdateSet : kUpdate;
    if (step.action != Action::kInsert) return as_set ? kDeleteSet : kDelete;
    if (!as_set || step.columns.empty()) return kInsert;
    const auto is_binary = [&](std::size_t column) { return table.columns[column].takes_wire_form; };
    return step.rows.size() >= kFewestRowsInCopy && std::ranges::all_of(step.columns, is_binary) ? kCopy : kInsertSet;
  }

  template <typename Work>
  std::invoke_result_t<Work> on_own_table(Work work) {
    try {
      return work();
    } catch (const SqlError& error) {
      throw_if_passing(error);
      throw Error{
          Code::kTargetCheckpoint,
          fmt::format("cannot use the checkpoint table {} in {}: {}", to_string(checkpoint_.key().table), description(),
                      error.cause()),
          fmt::format("Give the role a schema of its own: CREATE SCHEMA {} AUTHORIZATION {};",
                      display_name(checkpoint_.key().table.schema), display_name(PQuser(connection_.native())))};
    }
  }

  template <typename Work>
  std::invoke_result_t<Work> as_refusal(Work work) {
    constexpr std::string_view kUniqueViolation = "23505";
    try {
      return work();
    } catch (const SqlError& error) {
      throw_if_passing(error);
      throw Refusal{std::string{error.cause()}, error.sqlstate() == kUniqueViolation, error.sqlstate()};
    }
  }

  template <typename Work>
  std::invoke_result_t<Work> in_transaction(Work work) {
    send_begin();
    finish_pipeline();
    return as_refusal(work);
  }

  void start_generation() {
    on_own_table([&] {
      connection_.forget_prepared();
      connection_.prepare(kBegin, "BEGIN");
      connection_.prepare(kDeferConstraints, "SET CONSTRAINTS ALL DEFERRED");
      connection_.prepare(kMoveCheckpoint, checkpoint_.move_statement());
    });
    ++generation_;
    prepared_ = 1;
  }

  const PostgresStatement& prepared(PostgresTable& table, StatementKind kind, const Columns& columns) {
    PostgresStatement& statement = statement_for(table, kind, columns);
    if (statement.prepared_in == generation_) return statement;
    statement.name = fmt::format("s{}", prepared_++);
    connection_.prepare(statement.name, statement.sql);
    statement.prepared_in = generation_;
    return statement;
  }

  // The checkpoint moves first, so that a second writer is stopped before it touches a row.
  void send_begin() {
    if (!unsent_begin_) return;
    pipeline_.send_text(kBegin, {}, Pipeline::kAnyCount);
    pipeline_.send_text(kMoveCheckpoint, *std::exchange(unsent_begin_, std::nullopt), 1);
    if (options_.defer_constraints) pipeline_.send_text(kDeferConstraints, {}, Pipeline::kAnyCount);
    begin_in_pipeline_ = true;
  }

  // False if a statement miscounted. An error of one is thrown.
  bool finish_pipeline() {
    const auto trouble = pipeline_.finish();
    if (std::exchange(begin_in_pipeline_, false) && trouble && trouble->statement <= 1) {
      if (trouble->error) on_own_table([&] { throw SqlError{*trouble->error}; });
      throw second_writer(checkpoint_.key(), description());
    }
    if (trouble && trouble->error) throw SqlError{*trouble->error};
    return !trouble;
  }

  postgres::Result run_control(const std::string& statements) {
    send_begin();
    finish_pipeline();
    try {
      return connection_.execute(statements);
    } catch (const SqlError& error) {
      throw_if_passing(error);
      throw Error{Code::kChangeRefused, fmt::format("the target refused to commit: {}", error.cause()),
                  "Mend the target and start the replicat again."};
    }
  }

  bool run(PostgresTable& table, StatementKind kind, const Columns& columns, Row row, std::uint64_t expected) {
    return as_refusal([&] {
      forget_rare_statements(table);
      const PostgresStatement& statement = prepared(table, kind, columns);
      parameters_.fill_with_row(table, statement, row);
      send_begin();
      pipeline_.send(statement.name, parameters_, expected);
      return finish_pipeline();
    });
  }

  void send(const Step& step) {
    using enum StatementKind;
    const StatementKind kind = kind_of(step);
    const PostgresStatement& statement = prepared(table_of(step), kind, step.columns);
    const auto expected = [&](std::size_t rows) {
      return step.action == Action::kInsert ? Pipeline::kAnyCount : step.action == Action::kExpectAbsent ? 0 : rows;
    };
    if (kind == kInsertSet || kind == kUpdateSet || kind == kDeleteSet) {
      parameters_.fill_with_arrays(table_of(step), statement, step.rows);
      return pipeline_.send(statement.name, parameters_, expected(step.rows.size()));
    }
    for (const Row& row : step.rows) {
      parameters_.fill_with_row(table_of(step), statement, row);
      pipeline_.send(statement.name, parameters_, expected(1));
    }
  }

  bool copy(const Step& step) {
    PostgresTable& table = table_of(step);
    connection_.execute(statement_for(table, StatementKind::kCopy, step.columns).sql);
    ByteBuffer piece;
    const auto send_piece = [&] {
      connection_.check_sent(PQputCopyData(connection_.native(), piece.data(), static_cast<int>(piece.size())));
      connection_.flush();
      piece.clear();
    };
    put_copy_header(piece);
    for (const Row& row : step.rows) {
      put_copy_row(piece, step.columns, row.values);
      if (piece.size() >= kCopyPieceBytes) send_piece();
    }
    put_copy_trailer(piece);
    send_piece();
    connection_.check_sent(PQputCopyEnd(connection_.native(), nullptr));
    const bool all_taken = connection_.finish_statement().rows_affected() == step.rows.size();
    // A binary COPY names no types, so after ALTER TABLE the server could take an integer's bytes for a float's.
    if (ask_type_signature(connection_, table.oid) != table.type_signature) {
      throw Error{Code::kTargetBusy,
                  fmt::format("target table {} was altered, and is looked at again", to_string(table.name)), ""};
    }
    return all_taken;
  }

  postgres::Connection connection_;
  TargetOptions options_;
  CheckpointRow checkpoint_;
  Pipeline pipeline_{connection_};
  Parameters parameters_;
  std::uint64_t generation_ = 0;
  std::size_t prepared_ = 0;
  std::optional<std::vector<std::string>> unsent_begin_;
  bool begin_in_pipeline_ = false;
  bool has_savepoint_ = false;
};

}  // namespace

std::unique_ptr<Target> open_postgres_target(const postgres::Login& login, TargetOptions options,
                                             const CheckpointKey& key, const Signal* stop) {
  return std::make_unique<PostgresTarget>(login, options, key, stop);
}

}  // namespace redogate::replicat
