// The JSON of GoldenGate's Kafka handler.
#include <fmt/core.h>

#include "common/base/json.h"
#include "common/base/text.h"
#include "common/change/datetime_text.h"
#include "common/change/typed_value.h"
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
    std::string text;
    JsonWriter json{text};
    json.begin_object();
    for (const auto& [field, name] : options_.fields) write_field(field, event, operation, json.key(name));
    if (operation == Operation::kUpdate || operation == Operation::kDelete) {
      const bool only_key = event.before.empty();  // With no old image, the key is unchanged.
      write_image(event.table, only_key ? event.after : event.before, only_key, json.key("before"));
    }
    if (operation == Operation::kUpdate || operation == Operation::kInsert)
      write_image(event.table, event.after, false, json.key("after"));
    json.end_object();
    return text;
  }

  void write_field(Field field, const Event& event, Operation operation, JsonWriter& json) const {
    switch (field) {
      case Field::kTable: json.string(event.table.name_for(Word::kFullName, all_)); break;
      case Field::kOperation: json.string(options_.operations.at(static_cast<std::size_t>(operation) - 1)); break;
      case Field::kCommitTime: json.string(time_text(event.transaction.commit_time)); break;
      case Field::kNow: json.string(time_text(wall_clock(), options_.now_is_iso ? 'T' : ' ')); break;
      case Field::kPosition: json.string(position_text(event)); break;
      case Field::kXid: json.string(std::to_string(event.transaction.xid)); break;
      case Field::kCsn: json.string(to_string(event.transaction.csn.lsn)); break;
      case Field::kKeyNames:
        json.begin_array();
        for (const std::size_t column : event.table.key_in_order) json.string(event.table.source->columns[column].name);
        json.end_array();
        break;
      case Field::kTokens:
        json.begin_object();
        for (ByteReader tokens{event.tokens}; !tokens.done();) {
          const Bytes token = tokens.read_string("a token's name");
          const Bytes value = tokens.read_string("a token's value");
          if (!token.empty()) json.key(token).string(value);
        }
        json.end_object();
        break;
    }
  }

  // A value that the log lacks is left out.
  void write_image(const Topic& table, const std::vector<Value>& values, bool only_key, JsonWriter& json) const {
    json.begin_object();
    for (std::size_t place = 0; place < values.size(); ++place) {
      const ColumnDefinition& column = table.source->columns[place];
      if (!values[place].known() || (only_key && !column.key)) continue;
      write_value(column.type, values[place], json.key(column.name));
    }
    json.end_object();
  }

  void write_value(ValueType type, Value value, JsonWriter& json) const {
    if (!value.present()) {
      json.null();
      return;
    }
    std::string text;
    if (type == ValueType::kBytea) {
      text = base64(value.bytes);
    } else if (type == ValueType::kBool) {
      text = boolean_value(value.bytes) ? "true" : "false";
    } else {
      text = value_text(type, value.bytes);
    }
    if (!options_.has_only_strings && (type == ValueType::kBool || is_number(type, text))) {
      json.raw(text);
    } else {
      json.string(text);
    }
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
