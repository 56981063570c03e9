// Runs the statements for rows on one connection, with as few round trips as it can.
#pragma once

#include <functional>
#include <map>

#include "replicat/targets/postgres/pipeline.h"
#include "replicat/targets/postgres/statements.h"

namespace redogate::replicat {

// All throw SqlError. The statements that begin a transaction wait, to share a round trip with its first changes.
class StepRunner {
 public:
  struct Control {
    std::string sql;
    std::vector<std::string> parameters{};
    std::uint64_t expected_rows = Pipeline::kAnyCount;
  };
  using OnFailedOpening = std::function<void(const std::optional<postgres::SqlError>&)>;  // It throws.

  StepRunner(postgres::Connection& connection, OnFailedOpening on_failed_opening)
      : connection_{connection}, on_failed_opening_{std::move(on_failed_opening)} {}

  void open_with(std::vector<Control> statements) {
    opening_ = std::move(statements);
    written_.clear();
  }
  WrittenRows& written() { return written_; }
  bool withdraw_opening() { return !std::exchange(opening_, {}).empty(); }  // False if it has been sent.

  // These are false if a statement miscounted. For a value that would be altered the first is too, and the second
  // throws
  // Refusal.
  bool run(std::span<const Step> steps);
  bool run(const PostgresTable& table, StatementKind kind, const Columns& columns, Row row, std::uint64_t expected);
  bool run(const std::vector<Control>& statements);

 private:
  struct Prepared : PostgresStatement {
    std::string name;
  };

  bool run_some(std::span<const Step> steps);
  bool is_due_for_a_look(const PostgresTable& table, Instant now) const;
  void send(const std::vector<std::string>& statements);
  void forget_if_many();
  const Prepared& prepared(const PostgresTable& table, StatementKind kind, const Columns& columns,
                           const Columns& unknown);
  const Prepared& prepared(const Step& step, StatementKind kind);
  const std::string& prepared(const std::string& sql);
  void send_opening();
  void send(const Step& step, StatementKind kind);
  bool copy(const Step& step);
  bool finish();

  postgres::Connection& connection_;
  OnFailedOpening on_failed_opening_;
  WrittenRows written_;
  Pipeline pipeline_{connection_, written_};
  Parameters parameters_;
  std::map<std::tuple<std::uint64_t, StatementKind, Columns, Columns>, Prepared> of_tables_;
  std::map<std::string, std::string> controls_;  // Their names.
  std::map<std::uint64_t, Instant> looked_at_;   // When each binding was last found to be true.
  std::vector<Control> opening_;
  std::size_t opening_in_pipeline_ = 0;
};

}  // namespace redogate::replicat
