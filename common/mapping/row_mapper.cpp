#include "common/mapping/row_mapper.h"

#include <fmt/core.h>

#include "common/daemon/log.h"
#include "common/mapping/decimal.h"

namespace redogate {
namespace {

using enum Operation;
using State = Operand::State;

Subject at_image(Subject subject, bool is_before) {
  subject.is_before = is_before;
  return subject;
}

}  // namespace

RowMapper::RowMapper(const MappingRule& rule, const TableDefinition& source, const TargetShape& target,
                     const Environment& environment)
    : toggles_{rule.toggles},
      layout_{lay_out(rule, source, target, environment)},
      feed_{rule.rows.feed.is_set() ? std::optional<FeedRows>{std::in_place, rule, source, layout_.table}
                                    : std::nullopt},
      table_{std::make_shared<const TableDefinition>(feed_ ? feed_->table() : layout_.table)} {
  const auto warn_unless_logged = [&](const Formula& condition, std::string_view consequence) {
    const auto is_key = [&](std::size_t place) { return source.columns[place].key; };
    if (source.old_row == OldRow::kWhole || !toggles_.deletes || std::ranges::all_of(condition.columns, is_key)) return;
    warnings_.push_back(fmt::format(
        "{0}: the log does not have the old values that this condition reads, so deletes of {1} are discarded{2}. Next "
        "step: run ALTER TABLE {1} REPLICA IDENTITY FULL;",
        rule.place, to_string(source.name), consequence));
  };
  if (rule.rows.subset) {
    subset_ = compile_condition(*rule.rows.subset, source, environment);
    is_subset_of_keys_ =
        std::ranges::all_of(subset_->columns, [&](std::size_t place) { return source.columns[place].key; });
    warn_unless_logged(*subset_, ", and updates cannot move rows into or out of the subset");
  }
  for (const Filter& filter : rule.rows.filters) {
    filters_.push_back({compile_condition(filter.condition, source, environment), &filter});
    if (std::ranges::count(filter.operations, kDelete) != 0) warn_unless_logged(filters_.back().condition, "");
  }
  for (const Assignment& token : rule.rows.tokens)
    tokens_.emplace_back(token.name, compile(token.expression, source, environment));
}

bool RowMapper::has_transient_filter() const {
  return std::ranges::any_of(filters_, [](const CompiledFilter& own) { return own.condition.transient; });
}

const RowMapper::Outcome& RowMapper::map(const Change& change, const Circumstances& circumstances, bool with_filters) {
  outcome_.verdict = Verdict::kMapped;
  outcome_.changes.clear();
  buffers_used_ = 0;
  if (change.operation == kTruncate && !feed_) {
    outcome_.changes.emplace_back(change).table = table_.get();
    return outcome_;
  }
  split(change);
  const Subject subject{circumstances, change, before_, after_, change.operation == kDelete};
  if (change.operation == kTruncate || (!with_filters && is_subset_of_keys_)) {
    convert(change.operation, subject);
  } else if (!with_filters || passes_filters(subject)) {
    if (const auto operation = operation_in_subset(subject)) convert(*operation, subject);
  }
  if (outcome_.verdict != Verdict::kMapped) outcome_.changes.clear();
  if (outcome_.verdict == Verdict::kMapped && outcome_.changes.empty()) outcome_.verdict = Verdict::kLeftOut;
  return outcome_;
}

void RowMapper::split(const Change& change) {
  const std::vector<ColumnDefinition>& columns = change.table->columns;
  split_image(change.old_image, columns.size(), before_);
  split_image(change.new_image, columns.size(), logged_after_);
  after_ = logged_after_;
  if (change.operation != kUpdate) return;
  const bool keeps_key = change.old_image.empty() && change.table->old_row != OldRow::kNotLogged;
  for (std::size_t place = 0; place < columns.size(); ++place) {
    if (keeps_key && columns[place].key) before_[place] = after_[place];
    if (!after_[place].known() && before_[place].known()) after_[place] = before_[place];
  }
}

// Nothing if the condition has no answer. The outcome then says why.
std::optional<bool> RowMapper::judge(const Formula& condition, const Subject& subject, std::string_view clause) {
  const Operand answer = condition.evaluate(subject);
  if (answer.state <= State::kNull) return answer.is_true();
  fail(answer.state == State::kInvalid ? fmt::format("in {}, {}", clause, answer.text)
       : answer.text.empty()
           ? fmt::format("{} has no value", clause)
           : fmt::format("{} needs column {}, which the log does not have", clause, display_name(answer.text)));
  if (answer.state == State::kMissing) outcome_.verdict = Verdict::kUndecided;
  return std::nullopt;
}

bool RowMapper::passes_filters(Subject subject) {
  return std::ranges::all_of(filters_, [&](const CompiledFilter& own) {
    if (std::ranges::count(own.filter->operations, subject.change.operation) == 0) return true;
    const auto holds = judge(own.condition, subject, "FILTER");
    if (holds == false && !own.filter->error.empty())
      fail("FILTER raised error " + own.filter->error, own.filter->error);
    return holds == true;
  });
}

std::optional<Operation> RowMapper::operation_in_subset(Subject subject) {
  const Operation operation = subject.change.operation;
  if (!subset_) return operation;
  const auto is_in = judge(*subset_, subject, "WHERE");
  if (!is_in) return std::nullopt;
  const Operand was_in = operation == kUpdate ? subset_->evaluate(at_image(subject, true)) : Operand{State::kMissing};
  // With no whole old row, even a guard such as @PRESENT could only guess where the row was.
  const bool is_known = was_in.state <= State::kNull && std::ranges::all_of(subset_->columns, [&](std::size_t place) {
                          return before_[place].known();
                        });
  if (!is_known || was_in.is_true() == *is_in) return *is_in ? std::optional{operation} : std::nullopt;
  const Operation migration = *is_in ? kInsert : kDelete;
  return toggles_.passes(migration) ? std::optional{migration} : std::nullopt;
}

void RowMapper::record(Operation operation, Subject subject) {
  const bool has_old = operation != kInsert && !subject.change.old_image.empty();
  const bool has_new = operation == kInsert || operation == kUpdate;
  const Bytes old_image = has_old ? image_of(at_image(subject, true), !toggles_.insert_all, true) : Bytes{};
  const Bytes new_image = has_new ? image_of(subject, false, true) : Bytes{};
  const auto rows = feed_.value().rows_for(operation, subject, old_image, new_image);
  if (!rows) return fail("the trail lacks its old values: the source logs none, or the extract trims them", "22004");
  for (const Bytes row : *rows) outcome_.changes.push_back({kInsert, table_.get(), {}, row});
}

void RowMapper::convert(Operation operation, Subject subject) {
  if (feed_) return record(operation, subject);
  const bool has_old = !subject.change.old_image.empty();
  if (operation == kInsert)
    return emit(toggles_.update_inserts && !toggles_.insert_all ? kUpdate : kInsert, subject, false);
  if (operation == kDelete) {
    const bool inserts = toggles_.insert_all || toggles_.insert_deletes;
    return emit(inserts                   ? kInsert
                : toggles_.update_deletes ? kUpdate
                                          : kDelete,
                at_image(subject, true), !inserts && has_old);
  }
  if (!toggles_.insert_all && !toggles_.insert_updates) return emit(kUpdate, subject, has_old);
  if (toggles_.update_befores && has_old) emit(kInsert, at_image(subject, true), false);
  emit(kInsert, subject, false);
}

void RowMapper::emit(Operation operation, Subject subject, bool with_old) {
  Change mapped{operation, table_.get()};
  mapped.reloads = subject.change.reloads;
  if (with_old) mapped.old_image = image_of(at_image(subject, true), true, true);
  if (operation != kDelete) mapped.new_image = image_of(subject, false, operation == kInsert);
  mapped.tokens = tokens_.empty() ? subject.change.tokens : tokens_of(subject);
  outcome_.changes.push_back(mapped);
}

Bytes RowMapper::image_of(const Subject& subject, bool locates, bool is_whole) {
  const Change& change = subject.change;
  if (layout_.is_as_source && subject.is_before) return change.old_image;
  if (layout_.is_as_source && (!is_whole || change.operation == kInsert)) return change.new_image;
  ByteBuffer& image = buffers_.at(buffers_used_++);
  image.reset(kMiB);
  const std::vector<Value>& values = subject.is_before ? before_ : is_whole ? after_ : logged_after_;
  for (std::size_t place = 0; place < layout_.origins.size(); ++place) {
    const auto& [copied, formula] = layout_.origins[place];
    const ColumnDefinition& column = layout_.table.columns[place];
    if (copied) {
      put_value(image, column.key && !subject.is_before ? after_[*copied] : values[*copied]);
      continue;
    }
    const Operand result = locates && column.transient ? Operand{State::kMissing} : formula.evaluate(subject);
    // An old value that cannot be computed matters only if the row is found by it.
    if (result.state == State::kInvalid && (!locates || column.key))
      fail(fmt::format("for column {}, {}", display_name(column.name), result.text));
    if (result.state == State::kMissing && !result.text.empty() && !subject.is_before)
      warn_if_stale(column, formula, subject);
    if (!result.present()) {
      put_state(image, result.state == State::kNull ? ValueState::kNull : ValueState::kNotCaptured);
    } else if (column.type != ValueType::kNumeric) {
      put_value(image, Value::of(result.text));
    } else if (!put_numeric_value(result.text, image)) {
      fail(fmt::format("for column {}, '{:.60}' is no number", display_name(column.name), result.text));
    }
  }
  return image.view();
}

void RowMapper::warn_if_stale(const ColumnDefinition& column, const Formula& formula, const Subject& subject) {
  const auto may_have_changed = [&](std::size_t read) { return after_[read].known() && after_[read] != before_[read]; };
  if (std::ranges::none_of(formula.columns, may_have_changed) || std::exchange(has_warned_of_stale_value_, true))
    return;
  log_warning(
      Code::kMappingFailed,
      fmt::format("an update of {0} lacks a large value that column {1} is computed from, so that keeps its "
                  "value, which may be stale. Next step: run ALTER TABLE {0} REPLICA IDENTITY FULL; then VERIFY",
                  to_string(subject.change.table->name), display_name(column.name)));
}

Bytes RowMapper::tokens_of(const Subject& subject) {
  ByteBuffer& tokens = buffers_.at(buffers_used_++);
  tokens.reset(kMiB);
  for (const auto& [name, formula] : tokens_) {
    const Operand value = formula.evaluate(subject);
    if (value.state == State::kInvalid) fail(fmt::format("for token {}, {}", name, value.text));
    if (!value.present()) continue;
    tokens.put_string(name);
    tokens.put_string(value.text);
  }
  return tokens.view();
}

void RowMapper::fail(std::string message, std::string sqlstate) {
  if (std::exchange(outcome_.verdict, Verdict::kFailed) != Verdict::kFailed)
    outcome_.error = {std::move(sqlstate), std::move(message), true};
}

}  // namespace redogate
