#include "replicat/targets/postgres/step_runner.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "common/base/sql_trace.h"
#include "common/base/text.h"
#include "common/change/change_text.h"
#include "common/change/value_text.h"
#include "common/postgres/rights.h"
#include "replicat/targets/interface/binding.h"
#include "replicat/targets/postgres/copy_in.h"
#include "replicat/targets/postgres/statement_choice.h"

namespace redogate::replicat {
namespace {

using enum StatementKind;

constexpr std::size_t kMostRowsInSet = 8192;  // The server can begin while the rest is being packed.
constexpr std::size_t kMostPrepared = 4000;   // Each takes some 25 kB of the server's memory.
constexpr std::size_t kMostStepsAtOnce = 500;
constexpr std::chrono::seconds kBetweenLooks{1};

const PostgresTable& table_of(const Step& step) { return static_cast<const PostgresTable&>(*step.table); }

Columns merged(const Columns& first, const Columns& second) {
  Columns both;
  std::ranges::set_union(first, second, std::back_inserter(both));
  return both;
}

// Adds the generated columns that are to be compared. A step is cut where its rows differ in which of those they have.
std::vector<Step> with_computed_columns(std::span<const Step> steps) {
  std::vector<Step> all;
  std::vector<Value> values;
  Columns computed;
  for (const Step& step : steps) {
    if (step.table->computed.empty() || (step.action != Action::kInsert && step.action != Action::kUpdate)) {
      all.push_back(step);
      continue;
    }
    std::optional<Columns> previous;
    for (const Row& row : step.rows) {
      split_image(row.values, step.table->source->columns.size(), values);
      choose_computed(*step.table, step.columns, values, computed);
      if (previous != computed) {
        all.push_back({step.action, step.table, merged(step.columns, computed), {}, step.one_by_one});
        previous = computed;
      }
      all.back().rows.push_back(row);
    }
  }
  return all;
}

bool may_lack_old_values(const Step& step) { return step.action == Action::kUpdate && step.table->key.empty(); }

// A step is cut where its rows differ in what their locators lack.
std::vector<Step> with_unknown_columns(std::span<const Step> steps) {
  std::vector<Step> all;
  for (const Step& step : steps) {
    if (!may_lack_old_values(step)) {
      all.push_back(step);
      continue;
    }
    for (const Row& row : step.rows) {
      Columns unknown = unknown_in_locator(*step.table, row.locator);
      if (&row == step.rows.data() || unknown != all.back().unknown)
        all.push_back({step.action, step.table, step.columns, {}, step.one_by_one, std::move(unknown)});
      all.back().rows.push_back(row);
    }
  }
  return all;
}

void refuse_if_altered(const postgres::SqlError& error, const PostgresTable& table, const PostgresStatement& statement,
                       Row row) {
  if (error.sqlstate() != kAlterationState) return;
  const auto columns = static_cast<std::uint16_t>(table.columns.size());
  for (std::uint16_t column = 0; column < columns; ++column) {
    if (error.cause().find(alteration_mark(column)) == std::string_view::npos) continue;
    const bool is_written = std::ranges::count(statement.from_values, column) != 0;
    std::vector<Value> values;
    split_image(is_written ? row.values : row.locator, table.columns.size(), values);
    const std::string text =
        values[column].present() ? value_text(table.source->columns[column].type, values[column].bytes) : "NULL";
    if (table.columns[column].generated) throw replaced_value(describe_column(table, column), text);
    throw altered_value(describe_column(table, column), text);
  }
}

void describe_for_trace(postgres::Connection& connection, const PostgresTable& table, const Columns& locating,
                        const Columns& written, std::span<const Row> rows) {
  constexpr std::size_t kLongestValue = 200;
  if (!sql_trace::wants_values()) return;
  std::string lines;
  std::vector<Value> values;
  const auto describe = [&](const Columns& columns, Bytes image) {
    split_image(image, table.columns.size(), values);
    return printable(describe_values(*table.source, columns, values, kLongestValue));
  };
  for (const Row& row : rows) {
    lines += describe(written, row.values);
    if (!locating.empty()) lines += (written.empty() ? "where " : " where ") + describe(locating, row.locator);
    lines += '\n';
  }
  connection.tracer().describe_next(std::move(lines));
}

}  // namespace

bool StepRunner::run(std::span<const Step> steps) {
  std::vector<Step> compared;
  if (std::ranges::any_of(steps, [](const Step& step) { return !step.table->computed.empty(); })) {
    compared = with_computed_columns(steps);
    steps = compared;
  }
  if (std::ranges::any_of(steps, may_lack_old_values)) {
    compared = with_unknown_columns(steps);
    steps = compared;
  }
  for (; steps.size() > kMostStepsAtOnce; steps = steps.subspan(kMostStepsAtOnce)) {
    if (!run_some(steps.first(kMostStepsAtOnce))) return false;
  }
  return run_some(steps);
}

bool StepRunner::run_some(std::span<const Step> steps) {
  forget_if_many();
  std::vector<StatementKind> kinds;
  try {
    std::set<std::string_view> gates;
    for (const Step& step : steps) {
      const PostgresTable& table = table_of(step);
      const StatementKind kind = kinds.emplace_back(choose_statement(step));
      if (const auto use = use_of(table, kind, step.columns);
          table.access.is_gated(use) && gates.insert(table.access.owner).second)
        table.access.prepare(connection_, use);
      parameters_.test(table, prepared(step, kind), step.rows);
    }
  } catch (const Refusal&) {
    return false;
  }
  const Instant now = steady_clock();
  std::set<const PostgresTable*> due;
  for (const Step& step : steps) {
    if (is_due_for_a_look(table_of(step), now)) due.insert(&table_of(step));
  }
  const std::string& look = prepared(unaltered_query());
  send_opening();
  // Steps share a bracket where they can: each ALTER TABLE leaves a dead row, which the next has to pass.
  const Bracket none;
  const Bracket* open = &none;
  for (const Step& step : steps) {
    const StatementKind kind = kinds[static_cast<std::size_t>(&step - steps.data())];
    const Bracket& around = prepared(step, kind).around;
    if (around != *open) {
      send(std::exchange(open, &around)->after);
      send(around.before);
    }
    if (kind != kCopy) {
      send(step, kind);
    } else if (!finish() || !copy(step)) {
      return false;
    }
  }
  send(open->after);
  for (const PostgresTable* table : due)
    pipeline_.send_text(look, {std::to_string(table->oid), table->type_signature}, 1);
  if (!finish()) return false;
  for (const PostgresTable* table : due) looked_at_[table->id] = now;
  return true;
}

// Someone may alter a table that is bound. The replicat itself widens a feed's, which begins with a control column.
bool StepRunner::is_due_for_a_look(const PostgresTable& table, Instant now) const {
  const auto found = looked_at_.find(table.id);
  return (found == looked_at_.end() || now - found->second >= kBetweenLooks) && !table.columns.empty() &&
         !table.source->columns.front().name.ends_with('$');
}

bool StepRunner::run(const PostgresTable& table, StatementKind kind, const Columns& columns, Row row,
                     std::uint64_t expected) {
  forget_if_many();
  if (const Instant now = steady_clock(); is_due_for_a_look(table, now)) {
    check_is_unaltered(connection_, table);
    looked_at_[table.id] = now;
  }
  Columns computed;
  if (!table.computed.empty() && kind != kDelete && kind != kIsTaken) {
    std::vector<Value> values;
    split_image(row.values, table.columns.size(), values);
    choose_computed(table, columns, values, computed);
  }
  table.access.prepare(connection_, use_of(table, kind, columns));
  const Prepared& statement = prepared(table, kind, merged(columns, computed),
                                       kind == kInsert ? Columns{} : unknown_in_locator(table, row.locator));
  parameters_.test(table, statement, {&row, 1});
  parameters_.fill_with_row(table, statement, row);
  send_opening();
  send(statement.around.before);
  describe_for_trace(connection_, table, statement.from_locator, statement.from_values, {&row, 1});
  pipeline_.send(statement.name, parameters_, expected);
  send(statement.around.after);
  try {
    return finish();
  } catch (const postgres::SqlError& error) {
    refuse_if_altered(error, table, statement, row);
    throw postgres::with_grants(error, connection_, statement.sql);
  }
}

void StepRunner::send(const std::vector<std::string>& statements) {
  for (const std::string& sql : statements) pipeline_.send_text(prepared(sql), {}, Pipeline::kAnyCount);
}

bool StepRunner::run(const std::vector<Control>& statements) {
  for (const Control& control : statements) prepared(control.sql);
  send_opening();
  for (const Control& control : statements)
    pipeline_.send_text(prepared(control.sql), control.parameters, control.expected_rows);
  return finish();
}

void StepRunner::forget_if_many() {
  if (of_tables_.size() <= kMostPrepared) return;
  connection_.forget_prepared();
  of_tables_.clear();
  controls_.clear();
  looked_at_.clear();
}

const StepRunner::Prepared& StepRunner::prepared(const PostgresTable& table, StatementKind kind, const Columns& columns,
                                                 const Columns& unknown) {
  std::tuple key{table.id, kind, columns, unknown};
  if (const auto found = of_tables_.find(key); found != of_tables_.end()) return found->second;
  Prepared statement{build_statement(table, kind, columns, unknown), fmt::format("s{}", of_tables_.size())};
  for (const std::string& sql : statement.around.before) prepared(sql);
  for (const std::string& sql : statement.around.after) prepared(sql);
  if (kind != kCopy) connection_.prepare(statement.name, statement.sql);
  return of_tables_.emplace(std::move(key), std::move(statement)).first->second;
}

const StepRunner::Prepared& StepRunner::prepared(const Step& step, StatementKind kind) {
  return prepared(table_of(step), kind, step.columns, step.unknown);
}

const std::string& StepRunner::prepared(const std::string& sql) {
  if (const auto found = controls_.find(sql); found != controls_.end()) return found->second;
  const std::string name = fmt::format("c{}", controls_.size());
  connection_.prepare(name, sql);
  return controls_.emplace(sql, name).first->second;
}

void StepRunner::send_opening() {
  try {
    for (const Control& control : opening_) prepared(control.sql);
  } catch (const postgres::SqlError& error) {
    on_failed_opening_(error);
  }
  opening_in_pipeline_ = opening_.size();
  for (const Control& control : std::exchange(opening_, {}))
    pipeline_.send_text(prepared(control.sql), control.parameters, control.expected_rows);
}

bool StepRunner::finish() {
  const auto trouble = pipeline_.finish();
  if (const std::size_t opening = std::exchange(opening_in_pipeline_, 0); trouble && trouble->statement < opening)
    on_failed_opening_(trouble->error);
  if (trouble && trouble->error) throw postgres::SqlError{*trouble->error};
  return !trouble;
}

void StepRunner::send(const Step& step, StatementKind kind) {
  const PostgresTable& table = table_of(step);
  const Prepared& statement = prepared(step, kind);
  const bool as_set = is_for_set(kind);
  const std::size_t most = !as_set ? 1 : table.key_is_unique || kind == kInsertSet ? kMostRowsInSet : SIZE_MAX;
  for (std::span left{step.rows}; !left.empty();) {
    const std::span rows = left.first(std::min(most, left.size()));
    left = left.subspan(rows.size());
    as_set ? parameters_.fill_with_arrays(table, statement, rows)
           : parameters_.fill_with_row(table, statement, rows[0]);
    describe_for_trace(connection_, table, statement.from_locator, statement.from_values, rows);
    pipeline_.send(statement.name, parameters_,
                   step.action == Action::kInsert                                                ? Pipeline::kAnyCount
                   : step.action == Action::kExpectAbsent || step.action == Action::kExpectValid ? 0
                                                                                                 : rows.size());
  }
}

bool StepRunner::copy(const Step& step) {
  const PostgresTable& table = table_of(step);
  describe_for_trace(connection_, table, {}, step.columns, step.rows);
  const bool all_taken = copy_in(connection_, table, prepared(step, kCopy), step.rows) == step.rows.size();
  // A binary COPY names no types, so after ALTER TABLE the server could take an integer's bytes for a float's.
  check_is_unaltered(connection_, table);
  return all_taken;
}

}  // namespace redogate::replicat
