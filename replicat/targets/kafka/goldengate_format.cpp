// The JSON of GoldenGate's Kafka handler.
#include <fmt/core.h>

#include "common/base/json.h"
#include "common/base/text.h"
#include "common/change/datetime_text.h"
#include "common/change/value_text.h"
#include "replicat/targets/kafka/format.h"

namespace redogate::replicat::kafka {
namespace {

using Field = GoldenGateOptions::Field;
using KeyUpdate = GoldenGateOptions::KeyUpdate;
using Word = NameTemplate::Word;

std::string time_text(Timestamp time, char between = ' ') {
  const auto whole = std::chrono::floor<std::chrono::seconds>(time);
  std::string text = utc_text(whole).substr(0, 19);
  text[10] = between;
  return fmt::format("{}.{:06}", text, (time - whole).count());
}

std::string position_text(const Event& event) {
  return fmt::format("{:010}{:010}", event.position.sequence, event.position.offset);
}

bool is_number(ValueType type, std::string_view text) {
  using enum ValueType;
  return (type == kInt2 || type == kInt4 || type == kInt8 || type == kOid || type == kFloat4 || type == kFloat8 ||
          type == kNumeric) &&
         is_digit(text.back());
}

class GoldenGateFormat final : public Format {
 public:
  explicit GoldenGateFormat(const Options& options) : all_{options}, options_{options.goldengate} {}

  std::unique_ptr<Topic> prepare(Topic plain) const override {
    plain.takes_tokens =
        std::ranges::count(options_.fields, Field::kTokens, &std::pair<Field, std::string>::first) != 0;
    return std::make_unique<Topic>(std::move(plain));
  }

  void encode(const Event& event, Outbox& out) override {
    const bool is_keyed_by_row = options_.key.has(Word::kKey) && !options_.joins_transactions;
    const KeyUpdate way =
        !event.changes_key
            ? KeyUpdate::kUpdate
            : options_.key_update.value_or(is_keyed_by_row ? KeyUpdate::kDeleteAndInsert : KeyUpdate::kUpdate);
    if (way == KeyUpdate::kAbend) throw Refusal{"it changes the key, and pkUpdateHandling says abend", false};
    if (way == KeyUpdate::kDeleteAndInsert && !std::ranges::all_of(event.after, &Value::known)) {
      throw Refusal{
          "it changes the key, and the insert that stands for it would lack a value that the trail does not have. "
          "Set format.pkUpdateHandling=update; for later changes, give the table REPLICA IDENTITY FULL",
          false, "22000"};
    }
    std::string joined;
    for (const Operation operation : way == KeyUpdate::kUpdate ? std::vector{event.operation}
                                                               : std::vector{Operation::kDelete, Operation::kInsert}) {
      if (options_.joins_transactions && !event.is_snapshot()) {
        joined += document(event, operation);
      } else {
        out.add({event.table.topic, key_of(event, operation), document(event, operation)});
      }
    }
    if (joined.empty()) return;
    const auto key = key_of(event, event.operation);
    out.check_size((transaction_ ? transaction_->value->size() : 0) + joined.size() + key.value_or("").size());
    if (!transaction_) transaction_ = {event.table.topic, key, ""};
    transaction_->value.value() += joined;
  }

  void end_transaction(Outbox& out) override {
    if (transaction_) out.add(*std::exchange(transaction_, std::nullopt));
  }

 private:
  std::optional<std::string> key_of(const Event& event, Operation operation) const {
    const bool lacks_row = event.table.key.empty() || operation == Operation::kTruncate;
    if (options_.key.is_null() || (options_.joins_transactions ? options_.key.has_word_from(Word::kSchema)
                                                               : lacks_row && options_.key.has(Word::kKey)))
      return std::nullopt;
    const std::string table =
        event.table.shares_topic && !options_.is_key_chosen ? to_string(event.table.name) + ':' : "";
    return table + options_.key.fill_in([&](Word word) -> std::string {
      switch (word) {
        case Word::kKey: return key_values(event.table, operation == Operation::kDelete ? event.before : event.after);
        case Word::kOperation: return std::string{to_string(operation)};
        case Word::kPosition: return position_text(event);
        case Word::kCommitTime: return time_text(event.transaction.commit_time);
        case Word::kNow: return time_text(wall_clock());
        default: return event.table.name_for(word, all_);
      }
    });
  }

  static std::string key_values(const Topic& table, const std::vector<Value>& values) {
    std::vector<std::string> texts;
    for (const std::size_t column : table.key_in_order)
      texts.push_back(values[column].present() ? value_text(table.source->columns[column].type, values[column].bytes)
                                               : "");
    return join(texts, "_");
  }

  std::string document(const Event& event, Operation operation) const {
    std::vector<std::string> members;
    for (const auto& [field, name] : options_.fields)
      members.push_back(json_string(name) + ':' + value_of(field, event, operation));
    if (operation == Operation::kUpdate || operation == Operation::kDelete)  // With no old image, the key is unchanged.
      members.push_back("\"before\":" +
                        image(event.table, event.before.empty() ? event.after : event.before, event.before.empty()));
    if (operation == Operation::kUpdate || operation == Operation::kInsert)
      members.push_back("\"after\":" + image(event.table, event.after, false));
    return '{' + join(members, ",") + '}';
  }

  std::string value_of(Field field, const Event& event, Operation operation) const {
    std::vector<std::string> list;
    switch (field) {
      case Field::kTable: return json_string(event.table.name_for(Word::kFullName, all_));
      case Field::kOperation: return json_string(options_.operations.at(static_cast<std::size_t>(operation) - 1));
      case Field::kCommitTime: return json_string(time_text(event.transaction.commit_time));
      case Field::kNow: return json_string(time_text(wall_clock(), options_.now_is_iso ? 'T' : ' '));
      case Field::kPosition: return json_string(position_text(event));
      case Field::kXid: return json_string(std::to_string(event.transaction.xid));
      case Field::kCsn: return json_string(to_string(event.transaction.csn.lsn));
      case Field::kKeyNames:
        for (const std::size_t column : event.table.key_in_order)
          list.push_back(json_string(event.table.source->columns[column].name));
        return '[' + join(list, ",") + ']';
      case Field::kTokens: break;
    }
    for (ByteReader tokens{event.tokens}; !tokens.done();) {
      list.push_back(json_string(tokens.read_string("a token's name")) + ':');
      list.back() += json_string(tokens.read_string("a token's value"));
    }
    return '{' + join(list, ",") + '}';
  }

  // A value that the log lacks is left out.
  std::string image(const Topic& table, const std::vector<Value>& values, bool only_key) const {
    std::string json = "{";
    for (std::size_t place = 0; place < values.size(); ++place) {
      const ColumnDefinition& column = table.source->columns[place];
      if (!values[place].known() || (only_key && !column.key)) continue;
      append_json_string(column.name, json += json.size() > 1 ? "," : "");
      append_value(column.type, values[place], json += ':');
    }
    return json + '}';
  }

  void append_value(ValueType type, Value value, std::string& json) const {
    if (!value.present()) return void(json += "null");
    std::string text = type == ValueType::kBytea ? base64(value.bytes) : value_text(type, value.bytes);
    if (type == ValueType::kBool) text = text == "t" ? "true" : "false";
    const bool is_bare = !options_.has_only_strings && (type == ValueType::kBool || is_number(type, text));
    is_bare ? void(json += text) : append_json_string(text, json);
  }

  const Options& all_;
  const GoldenGateOptions& options_;
  std::optional<Message> transaction_;  // So far, if it is to be one message.
};

}  // namespace

std::unique_ptr<Format> goldengate_format(const Options& options) {
  return std::make_unique<GoldenGateFormat>(options);
}

}  // namespace redogate::replicat::kafka
