#include "common/mapping/feed_rows.h"

#include <fmt/core.h>

#include "common/base/text.h"

namespace redogate {
namespace {

using enum Operation;

ColumnDefinition control(const char* name, ValueType type, const char* type_name, bool key = false) {
  return {.name = name, .type = type, .type_name = type_name, .key = key, .not_null = key};
}

// FeedRows::add() writes them in this order. The target itself fills a log's SNAPTIME$$ and SEQUENCE$$.
std::vector<ColumnDefinition> control_columns_of(FeedRule::Kind kind) {
  if (kind == FeedRule::Kind::kViewLog) {
    return {control("dmltype$$", ValueType::kText, "text"), control("old_new$$", ValueType::kText, "text"),
            control("xid$$", ValueType::kInt8, "int8"), control("change_vector$$", ValueType::kBytea, "bytea")};
  }
  return {control("timeline$", ValueType::kInt8, "int8", true),
          control("cscn$", ValueType::kInt8, "int8", true),
          control("rsid$", ValueType::kInt8, "int8", true),
          control("operation$", ValueType::kText, "text", true),
          control("commit_timestamp$", ValueType::kTimestampTz, "timestamptz"),
          control("truncated$", ValueType::kText, "text"),
          control("xid$", ValueType::kInt8, "int8"),
          control("source_colmap$", ValueType::kBytea, "bytea")};
}

void put_number(ByteBuffer& image, std::uint64_t number) {
  put_value_size(image, sizeof number);
  image.put_big_endian(number);
}

}  // namespace

FeedRows::FeedRows(const MappingRule& rule, const TableDefinition& source, const TableDefinition& mapped)
    : kind_{rule.rows.feed.kind},
      needs_old_values_{rule.rows.feed.needs_old_values()},
      mapped_{mapped},
      table_{mapped} {
  if (needs_old_values_ && source.old_row != OldRow::kWhole) {
    throw Error{Code::kParameter,
                fmt::format("{}: {} needs the old values of {}, and the source does not log them", rule.place,
                            kind_ == FeedRule::Kind::kViewLog ? "MVLOG" : "CHANGETABLE", to_string(source.name)),
                fmt::format("Add LOGALLSUPCOLS to the extract, or run ALTER TABLE {} REPLICA IDENTITY FULL; on the "
                            "source. For changes from before that, use {}.",
                            to_string(source.name),
                            kind_ == FeedRule::Kind::kViewLog ? "MVLOG with no columns" : "CHANGETABLE (NEW)")};
  }
  table_.columns = control_columns_of(kind_);
  control_columns_ = table_.columns.size();
  choose_columns(rule);
  std::size_t highest = 0;
  for (const ColumnDefinition& column : source.columns) highest = std::max<std::size_t>(highest, column.number);
  mask_.resize(highest / 8 + 1);
}

void FeedRows::choose_columns(const MappingRule& rule) {
  const auto mistake = [&](std::string_view message) {
    return Error{Code::kParameter, fmt::format("{}: {}", rule.place, message), ""};
  };
  const ColumnChoice& choice = rule.rows.feed.columns;
  std::set<std::size_t> named;
  for (const std::string& name : choice.names) {
    const auto place = find_column(mapped_, name);
    if (!place) {
      throw Error{
          Code::kParameter,
          fmt::format("{}: {} has no column {}", rule.place, to_string(mapped_.name), display_name(name)),
          "If it was renamed or dropped, correct the MAP's list of columns, and add the views that read it again."};
    }
    named.insert(*place);
  }
  for (std::size_t place = 0; place < mapped_.columns.size(); ++place) {
    ColumnDefinition column = mapped_.columns[place];
    const bool is_logged_key = kind_ == FeedRule::Kind::kViewLog && column.key;
    if (named.contains(place) != choice.only_these && !is_logged_key) continue;
    if (kind_ == FeedRule::Kind::kViewLog && column.transient)
      throw mistake(fmt::format("MVLOG cannot tell the old values of {}, which depends on more than the row",
                                display_name(column.name)));
    if (column.name.ends_with('$') && find_column(table_, column.name))
      throw mistake(
          fmt::format("column {} has the name of a control column; rename it with COLMAP", display_name(column.name)));
    if (is_logged_key) logged_key_.push_back(column.name);
    column.key = column.not_null = column.generated = false;
    table_.columns.push_back(std::move(column));
    chosen_.push_back(place);
  }
  if (kind_ == FeedRule::Kind::kViewLog && chosen_.empty())
    throw mistake(fmt::format("{} has no key, so its MVLOG needs a list of columns", to_string(mapped_.name)));
}

std::optional<std::span<const Bytes>> FeedRows::rows_for(Operation operation, const Subject& subject, Bytes old_image,
                                                         Bytes new_image) {
  rows_.clear();
  split_image(old_image, mapped_.columns.size(), old_);
  split_image(new_image, mapped_.columns.size(), new_);
  const bool finds_row = operation == kUpdate || operation == kDelete;
  const auto is_known = [&](std::size_t place) { return old_[place].known(); };
  const auto is_logged = [](const Value& value) { return value.known(); };
  if (finds_row &&
      (needs_old_values_ ? !std::ranges::all_of(subject.before, is_logged) && !std::ranges::all_of(chosen_, is_known)
                         : subject.change.table->old_row == OldRow::kNotLogged))
    return std::nullopt;
  const bool is_log = kind_ == FeedRule::Kind::kViewLog;
  const bool moves = operation == kUpdate && changes_key(subject);
  set_mask(moves && is_log ? kDelete : operation, subject);
  if (operation != kUpdate) {
    add(to_string(operation).substr(0, 1), operation == kInsert ? "N" : "O", subject,
        operation == kDelete ? old_ : new_);
  } else if (!is_log) {
    if (kind_ != FeedRule::Kind::kNew || moves) add("UO", "", subject, old_);
    if (kind_ != FeedRule::Kind::kOld) add("UN", "", subject, new_);
  } else if (moves) {
    add("D", "O", subject, old_);
    std::ranges::fill(mask_, '\xFF');
    add("I", "N", subject, new_);
  } else {
    add("U", "U", subject, old_image.empty() ? new_ : old_);
    if (needs_old_values_) add("U", "N", subject, new_);
  }
  return rows_;
}

std::optional<std::string> FeedRows::lacking_column(Bytes new_image) {
  return kind_ == FeedRule::Kind::kNew || kind_ == FeedRule::Kind::kBoth ? unchanged_column(new_image) : std::nullopt;
}

std::optional<std::string> FeedRows::lacking_old_column(Bytes old_image) {
  return needs_old_values_ ? unchanged_column(old_image) : std::nullopt;
}

std::optional<std::string> FeedRows::unchanged_column(Bytes image) {
  split_image(image, mapped_.columns.size(), new_);
  for (const std::size_t place : chosen_) {
    if (new_[place].state == ValueState::kUnchanged) return mapped_.columns[place].name;
  }
  return std::nullopt;
}

bool FeedRows::changes_key(const Subject& subject) const {
  const auto differ = [](const TableDefinition& table, const std::vector<Value>& before,
                         const std::vector<Value>& after) {
    for (std::size_t place = 0; place < table.columns.size(); ++place) {
      if (table.columns[place].key && before[place].known() && before[place] != after[place]) return true;
    }
    return false;
  };
  return kind_ == FeedRule::Kind::kViewLog ? differ(mapped_, old_, new_)
                                           : differ(*subject.change.table, subject.before, subject.after);
}

// A value whose old one is not in the log counts as changed.
void FeedRows::set_mask(Operation operation, const Subject& subject) {
  std::ranges::fill(mask_, operation == kInsert ? '\xFF' : '\0');
  if (operation == kInsert) mask_.front() = '\xFE';
  for (std::size_t place = 0; operation == kUpdate && place < subject.after.size(); ++place) {
    const std::size_t number = subject.change.table->columns[place].number;
    if (number > 0 && subject.after[place].known() && subject.after[place] != subject.before[place])
      mask_[number / 8] = static_cast<char>(mask_[number / 8] | 1 << number % 8);
  }
}

void FeedRows::add(std::string_view code, std::string_view side, const Subject& subject,
                   const std::vector<Value>& values) {
  const Transaction& transaction = *subject.circumstances.transaction;
  const Change& change = subject.change;
  ByteBuffer& image = buffers_.at(rows_.size());
  image.reset(kMiB);
  if (kind_ == FeedRule::Kind::kViewLog) {
    put_value(image, Value::of(code));
    put_value(image, Value::of(side));
  } else {
    put_number(image, transaction.csn.timeline);
    put_number(image, to_number(transaction.csn.lsn));
    put_number(image, subject.circumstances.number);
    put_value(image, Value::of(code));
    put_number(image, static_cast<std::uint64_t>((transaction.commit_time - kPostgresEpoch).count()));
    const std::size_t above = std::min<std::size_t>(change.ancestors_truncated, change.table->ancestors.size());
    change.operation == kTruncate
        ? put_value(image, Value::of(to_string(above == 0 ? change.table->name : change.table->ancestors[above - 1])))
        : put_state(image, ValueState::kNull);
  }
  put_number(image, transaction.xid);
  put_value(image, Value::of(mask_));
  for (const std::size_t place : chosen_)
    put_value(image, values[place].known() ? values[place] : Value{ValueState::kNull});
  rows_.push_back(image.view());
}

}  // namespace redogate
