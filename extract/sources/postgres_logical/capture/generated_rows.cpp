#include "extract/sources/postgres_logical/capture/generated_rows.h"

#include <algorithm>

#include "common/change/value_text.h"

namespace redogate::extract::logical {
namespace {

constexpr std::size_t kMostWaitingBytes = 256 * kKiB;

using Formula = TableLayout::Formula;

// An update does not repeat a large value that it leaves alone, but a whole old row has it.
const SentValue& new_value(const SentRow& row, std::size_t place) {
  const bool is_in_old_row = row.new_values[place].form == SentValue::Form::kUnchanged && row.old_row == OldRow::kWhole;
  return (is_in_old_row ? row.old_values : row.new_values)[place];
}

std::size_t unknown_inputs(const Formula& formula, const SentRow& row) {
  if (row.operation != Operation::kUpdate) return 0;
  return static_cast<std::size_t>(std::ranges::count_if(formula.inputs, [&](const TableLayout::Input& input) {
    return new_value(row, input.place).form == SentValue::Form::kUnchanged;
  }));
}

void append_element(const SentValue& value, ValueType type, std::string& array) {
  if (!array.empty()) array += ',';
  if (value.form == SentValue::Form::kNull) {
    array += "NULL";
    return;
  }
  array += '"';
  for (const char c :
       value.form == SentValue::Form::kBinary ? value_text(type, value.bytes) : std::string{value.bytes}) {
    if (c == '"' || c == '\\') array += '\\';
    array += c;
  }
  array += '"';
}

// One formula's values for several rows, in the order in which they were asked for.
class Question {
 public:
  explicit Question(const Formula& formula) : formula_{formula}, arrays_(formula.inputs.size() + 1) {}

  void add(const SentRow& row, bool is_old) {
    append_element({}, ValueType::kText, arrays_.front());  // It counts the rows, as a formula may have no inputs.
    for (std::size_t index = 0; index < formula_.inputs.size(); ++index) {
      const auto [place, type] = formula_.inputs[index];
      append_element(is_old ? row.old_values[place] : new_value(row, place), type, arrays_[index + 1]);
    }
  }
  void ask(const AskValues& ask) {
    if (arrays_.front().empty()) return;
    for (std::string& array : arrays_) array.insert(0, 1, '{').push_back('}');
    answer_ = ask(formula_.query, arrays_);
  }
  Value next() {
    const int row = taken_++;
    return answer_.is_null(row, 0) ? Value{ValueState::kNull} : Value::of(answer_.value(row, 0));
  }

 private:
  const Formula& formula_;
  std::vector<std::string> arrays_;
  postgres::Result answer_;
  int taken_ = 0;
};

}  // namespace

bool GeneratedRows::add(const TableLayout& layout, MessageKind kind, Bytes body, const SentRow& row) {
  const auto is_unknown = [&](const Formula& formula) {
    const std::size_t unknown = unknown_inputs(formula, row);
    return unknown > 0 && unknown < formula.inputs.size();
  };
  if (layout_ != &layout || bytes_ > kMostWaitingBytes) flush();
  if ((row.old_row == OldRow::kKey && layout.lacks_old_key()) || std::ranges::any_of(layout.formulas(), is_unknown) ||
      (layout.lacks_old_key() && std::ranges::any_of(layout.formulas(), [&](const Formula& formula) {
         return unknown_inputs(formula, row) > 0;
       })))
    return false;
  layout_ = &layout;
  waiting_.emplace_back(kind, body);
  bytes_ += body.size();
  return true;
}

void GeneratedRows::compute_and_give() {
  const TableLayout& layout = *std::exchange(layout_, nullptr);
  const std::vector<Formula>& formulas = layout.formulas();
  const auto waiting = std::exchange(waiting_, {});
  bytes_ = 0;
  SentRow row;
  const auto asks_for_new = [&](const Formula& formula) {
    return row.operation != Operation::kDelete && unknown_inputs(formula, row) == 0;
  };
  std::vector<Question> questions{formulas.begin(), formulas.end()};
  for (const auto& [kind, body] : waiting) {
    read_row(kind, body, row);
    for (std::size_t index = 0; index < formulas.size(); ++index) {
      if (row.old_row == OldRow::kWhole) questions[index].add(row, true);
      if (asks_for_new(formulas[index])) questions[index].add(row, false);
    }
  }
  for (Question& question : questions) question.ask(ask_);

  std::vector<Value> of_old_row(formulas.size());
  std::vector<Value> of_new_row(formulas.size());
  for (const auto& [kind, body] : waiting) {
    read_row(kind, body, row);
    for (std::size_t index = 0; index < formulas.size(); ++index) {
      if (row.old_row == OldRow::kWhole) of_old_row[index] = questions[index].next();
      of_new_row[index] = asks_for_new(formulas[index]) ? questions[index].next() : Value{ValueState::kUnchanged};
    }
    take_(layout, row, of_old_row, of_new_row);
  }
}

}  // namespace redogate::extract::logical
