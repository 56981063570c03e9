#include "replicat/targets/mysql/row_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "common/change/value_text.h"
#include "common/mapping/decimal.h"
#include "replicat/targets/interface/binding.h"
#include "replicat/targets/mysql/literals.h"

namespace redogate::replicat::mysql {
namespace {

constexpr std::size_t kBytesOfPacket = 256 * kKiB;
constexpr std::size_t kMostKeysInList = 900;  // MariaDB turns a longer one into a table, and then scans.
constexpr std::array kAlterationWarnings{"1048", "1263", "1264", "1265", "1292", "1366", "1406"};

std::string outline_of(Action action, const BoundTable& table) {
  return (action == Action::kInsert   ? "INSERT INTO "
          : action == Action::kUpdate ? "UPDATE "
                                      : "DELETE FROM ") +
         table.sql_name;
}

std::string list_of(const BoundTable& table, const Columns& columns) {
  std::string list;
  for (const std::size_t place : columns) list.append(list.empty() ? "" : ", ").append(table.column_names[place]);
  return list;
}

// An INSERT that hits each row's key is the quickest way to update many, if it can hit nothing else.
bool can_overwrite(const BoundTable& table, const Columns& columns) {
  Columns all;
  std::ranges::merge(columns, table.key, std::back_inserter(all));
  return table.has_plain_key && table.has_one_unique_index && table.own_columns.empty() && !columns.empty() &&
         all == table.written;
}

}  // namespace

// The server would put a number or the time in place of NULL.
void RowWriter::append_value(const BoundTable& table, std::size_t place) {
  if (!values_[place].present() && table.column(place).not_null)
    throw Refusal{fmt::format("column {} takes no NULL", display_name(table.column(place).name)), false, "23502"};
  append_literal(table.source->columns[place], table.column(place), values_[place], sql_);
}

std::string RowWriter::condition_for(const BoundTable& table, Bytes locator) {
  split_image(locator, table.places.size(), values_);
  std::string condition;
  for (const std::size_t place : table.locating) {
    condition += condition.empty() ? "" : " AND ";
    if (values_[place].known()) {
      append_match(table.source->columns[place], table.column(place), values_[place], condition);
    } else {
      condition.append(table.column_names[place]).append(" IS NOT NULL");
    }
  }
  return condition.empty() ? "true" : condition;
}

// It gives a second row if the change could mean either of two that differ. Empty if that cannot be.
std::string RowWriter::rivals_query(const BoundTable& table, Bytes locator) {
  Names marks;
  for (const std::size_t place : unknown_in_locator(table, locator))
    marks.push_back(table.exact_text("", table.column_names[place]));
  if (marks.empty() && !table.key_may_repeat) return "";
  const std::string selected =
      marks.empty() ? "1" : fmt::format("DISTINCT CAST(concat_ws(',', {}) AS BINARY)", join(marks, ", "));
  return fmt::format("SELECT {} FROM {} WHERE {} LIMIT 2", selected, table.sql_name, condition_for(table, locator));
}

// Each finds the row that was just written only if that column has come out as the source has it.
std::vector<std::pair<std::uint16_t, std::string>> RowWriter::computed_queries(const BoundTable& table,
                                                                               const Columns& columns, Bytes image) {
  std::vector<std::pair<std::uint16_t, std::string>> queries;
  if (table.computed.empty()) return queries;
  const std::string start = fmt::format("SELECT 1 FROM {} WHERE {} AND ", table.sql_name, condition_for(table, image));
  Columns chosen;
  choose_computed(table, columns, values_, chosen);
  for (const std::uint16_t place : chosen) {
    std::string& query = queries.emplace_back(place, start).second;
    append_match(table.source->columns[place], table.column(place), values_[place], query);
    query += " LIMIT 1";
  }
  return queries;
}

// These three return how many of the rows they have taken.
std::size_t RowWriter::add_insertion(const BoundTable& table, const Columns& columns, std::span<const Row> rows) {
  sql_ += fmt::format("INSERT INTO {} ({}) VALUES", table.sql_name, list_of(table, columns));
  std::size_t taken = 0;
  for (; taken < rows.size() && (taken == 0 || sql_.size() < kBytesOfPacket); ++taken) {
    split_image(rows[taken].values, table.places.size(), values_);
    sql_ += taken == 0 ? "(" : ",(";
    for (const std::uint16_t& place : columns) {
      if (&place != columns.data()) sql_ += ',';
      append_value(table, place);
    }
    sql_ += ')';
  }
  return taken;
}

std::size_t RowWriter::add_overwriting(const BoundTable& table, const Columns& columns, std::span<const Row> rows) {
  const std::size_t taken = add_insertion(table, table.written, rows);
  Names assignments;
  for (const std::size_t place : columns)
    assignments.push_back(
        fmt::format(fmt::runtime(client_.is_mariadb() ? "{0} = VALUES({0})" : "{0} = redogate_new.{0}"),
                    table.column_names[place]));
  sql_ += fmt::format("{} ON DUPLICATE KEY UPDATE {}", client_.is_mariadb() ? "" : " AS redogate_new",
                      join(assignments, ", "));
  return taken;
}

std::size_t RowWriter::add_removal(const BoundTable& table, std::span<const Row> rows) {
  const std::size_t place = table.key.front();
  sql_ += fmt::format("DELETE FROM {} WHERE {} IN ", table.sql_name, table.column_names[place]);
  std::size_t taken = 0;
  for (; taken < std::min(rows.size(), kMostKeysInList) && (taken == 0 || sql_.size() < kBytesOfPacket); ++taken) {
    split_image(rows[taken].locator, place + 1, values_);
    sql_ += taken == 0 ? '(' : ',';
    append_value(table, place);
  }
  sql_ += ')';
  return taken;
}

void RowWriter::add_change(Action action, const BoundTable& table, const Columns& columns, Row row) {
  if (action == Action::kInsert) {
    add_insertion(table, columns, {&row, 1});
    return;
  }
  const bool writes = action == Action::kUpdate && !columns.empty();
  sql_ += action == Action::kUpdate && !writes ? "SELECT 1 FROM " + table.sql_name : outline_of(action, table);
  split_image(row.values, table.places.size(), values_);
  std::string_view separator = " SET ";
  for (const std::size_t place : writes ? table.written : Columns{}) {
    const bool is_given = std::ranges::binary_search(columns, place);
    if (!is_given && !table.column(place).is_stamped) continue;
    sql_.append(std::exchange(separator, ", ")).append(table.column_names[place]).append(" = ");
    // To set a column to itself keeps its ON UPDATE from acting.
    is_given ? append_value(table, place) : static_cast<void>(sql_ += table.column_names[place]);
  }
  sql_.append(" WHERE ").append(condition_for(table, row.locator)).append(" LIMIT 1");
}

void RowWriter::expect(Expectation expectation) {
  expected_.push_back(expectation);
  sql_ += ';';
}

bool RowWriter::send() {
  std::size_t next = 0;
  bool is_as_expected = true;
  const auto check = [&](const Connection::Outcome& outcome) {
    const Expectation& expected = expected_[next++];
    // Only a statement of several rows tells its duplicates. The connection counts an unchanged one as 1.
    is_as_expected &= expected.are_duplicates
                          ? outcome.info.find(fmt::format("Duplicates: {} ", expected.rows)) != std::string_view::npos
                          : outcome.rows == expected.rows;
    is_as_expected &= outcome.warnings == 0 || expected.may_warn;
  };
  if (!expected_.empty()) client_.execute(sql_, outline_, check);
  sql_.clear();
  outline_.clear();
  expected_.clear();
  return is_as_expected;
}

bool RowWriter::add_step(const Step& step) {
  const auto& table = static_cast<const BoundTable&>(*step.table);
  const bool may_warn = table.has_assigned_columns;
  const bool deletes = step.action == Action::kDelete || step.action == Action::kExpectAbsent;
  const std::size_t found = step.action == Action::kExpectAbsent ? 0 : 1;
  const bool overwrites = step.action == Action::kUpdate && !step.one_by_one && can_overwrite(table, step.columns);
  outline_ += outline_of(step.action, table) + "; ";
  for (std::span left{step.rows}; !left.empty();) {
    std::size_t taken = 1;
    if (step.action == Action::kInsert) {
      taken = add_insertion(table, step.columns, left);
      expect({taken, false, may_warn});
    } else if (overwrites && left.size() > 1 && sql_.size() + 4 * left[0].values.size() < kBytesOfPacket / 2) {
      taken = add_overwriting(table, step.columns, left);
      expect({taken, true, may_warn});
    } else if (deletes && table.has_plain_key && table.key.size() == 1 && !step.one_by_one) {
      taken = add_removal(table, left);
      expect({taken * found});
    } else {
      if (const std::string rivals = rivals_query(table, left[0].locator); !rivals.empty()) {
        sql_ += rivals;
        expect({found});
      }
      add_change(deletes ? Action::kDelete : step.action, table, step.columns, left[0]);
      expect({found, false, may_warn});
    }
    for (const Row& row : left.first(deletes ? 0 : taken)) {
      for (const auto& [place, query] : computed_queries(table, step.columns, row.values)) {
        sql_ += query;
        expect({1});
      }
    }
    left = left.subspan(taken);
    if (sql_.size() < kBytesOfPacket / 4) continue;
    if (!send()) return false;
    outline_ = outline_of(step.action, table) + "; ";
  }
  return true;
}

bool RowWriter::apply_steps(std::span<const Step> steps) {
  sql_.clear();
  outline_.clear();
  expected_.clear();
  try {
    return std::ranges::all_of(steps, [&](const Step& step) { return add_step(step); }) && send();
  } catch (const Refusal&) {
    return false;
  }
}

void RowWriter::refuse_alteration() {
  for (const auto& warning : client_.query("SHOW WARNINGS")) {
    if (std::ranges::count(kAlterationWarnings, warning.at(1)) != 0)
      throw Refusal{"the server would alter a value: " + warning.at(2), false, Refusal::kAlteredValue};
  }
}

bool RowWriter::apply_row(Action action, const BoundTable& table, const Columns& columns, Row row) {
  const std::string outline = outline_of(action, table);
  const std::string rivals = action == Action::kInsert ? "" : rivals_query(table, row.locator);
  if (!rivals.empty() && client_.execute(rivals, outline) > 1)
    throw Refusal{"several rows match", false, Refusal::kSeveralRows};
  sql_.clear();
  add_change(action, table, columns, row);
  bool has_warned = false;
  const bool is_found = client_.execute(sql_, outline, [&](const Connection::Outcome& outcome) {
    has_warned = outcome.warnings > 0;
  }) > 0;
  if (has_warned && !table.has_assigned_columns) refuse_alteration();
  if (!is_found || action == Action::kDelete) return is_found;
  for (const auto& [place, query] : computed_queries(table, columns, row.values)) {
    if (client_.execute(query, outline) > 0) continue;
    const ColumnDefinition& column = table.source->columns[place];
    throw replaced_value(fmt::format("column {} of {}", display_name(column.name), to_string(table.name)),
                         values_[place].present() ? value_text(column.type, values_[place].bytes) : "NULL");
  }
  return true;
}

bool RowWriter::is_taken(const BoundTable& table, Bytes image, Bytes except) {
  const std::string start = "SELECT 1 FROM " + table.sql_name;
  return client_.execute(fmt::format("{} WHERE {} AND ({}) IS NOT TRUE LIMIT 1", start, condition_for(table, image),
                                     condition_for(table, except)),
                         start) > 0;
}

std::optional<std::vector<int>> RowWriter::compare(const BoundTable& table, Bytes locator,
                                                   std::span<const Probe> probes) {
  std::string query = "SELECT ";
  for (const Probe& probe : probes) {
    const ColumnDefinition& source = table.source->columns[probe.column];
    query += "CASE WHEN ";
    append_match(source, table.column(probe.column), probe.value, query);
    query += " THEN 0";
    if (probe.asks_order) {
      append_literal(source, table.column(probe.column), probe.value, query += " WHEN ");
      query += fmt::format(" > {0} OR {0} IS NULL THEN 1", table.column_names[probe.column]);
    }
    query += probe.asks_order ? " ELSE -1 END, " : " ELSE 1 END, ";
  }
  const TextRows found = client_.query(
      fmt::format("{}0 FROM {} WHERE {} LIMIT 1 FOR UPDATE", query, table.sql_name, condition_for(table, locator)),
      "SELECT FROM " + table.sql_name);
  if (found.empty()) return std::nullopt;
  std::vector<int> orders(probes.size());
  for (std::size_t index = 0; index < orders.size(); ++index) orders[index] = std::stoi(found[0][index]);
  return orders;
}

void RowWriter::add_difference(const BoundTable& table, Bytes locator, std::uint16_t column, Value before,
                               Value after) {
  const auto text = [&](Value value) {
    return value.present() ? value_text(table.source->columns[column].type, value.bytes) : "0";
  };
  const std::optional<std::string> difference = compute('-', text(after), text(before));
  if (!difference)
    throw Refusal{"USEDELTA met a value that is no number in column " + table.column_names[column], false, "22000"};
  std::string assignments = fmt::format("{0} = coalesce({0}, 0) + ({1})", table.column_names[column], *difference);
  for (const std::size_t place : table.written) {
    if (table.column(place).is_stamped) assignments += fmt::format(", {0} = {0}", table.column_names[place]);
  }
  const std::string outline = outline_of(Action::kUpdate, table);
  client_.execute(fmt::format("{} SET {} WHERE {} LIMIT 1", outline, assignments, condition_for(table, locator)),
                  outline);
  refuse_alteration();
}

}  // namespace redogate::replicat::mysql
