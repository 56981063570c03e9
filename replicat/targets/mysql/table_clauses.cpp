#include "replicat/targets/mysql/table_clauses.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/change/value_text.h"
#include "common/mysql/schema/tokens.h"
#include "replicat/targets/interface/sql_dialect.h"
#include "replicat/targets/mysql/literals.h"

namespace redogate::replicat::mysql {
namespace {

TableName take_qualified(Words& words) {
  TableName name{"", words.name()};
  return words.accept(".") ? TableName{name.table, words.name()} : name;
}

// Nothing unless it is one constant, with any casts and parentheses.
std::optional<std::string> constant_in(Words words) {
  std::optional<std::string> text;
  words.accept("bytea");
  if (words.sees("(")) {
    text = constant_in(words.parenthesized());
  } else if (words.sees("TRUE|FALSE") || words.next_is(Token::Form::kText)) {
    text = words.take().text;
  } else if (const bool is_negative = words.accept("-"); words.next_is(Token::Form::kNumber)) {
    text = (is_negative ? "-" : "") + words.take().text;
  }
  while (words.accept(": :")) {
    while (words.next_is(Token::Form::kWord) || words.next_is(Token::Form::kName) || words.sees(".|(")) words.skip();
  }
  return words.done() ? text : std::nullopt;
}

bool is_present_time(Words words) {
  if (words.sees("(")) return is_present_time(words.parenthesized()) && (words.done() || words.sees(": :"));
  words.accept("pg_catalog .");
  if (!words.accept("now|CURRENT_TIMESTAMP|LOCALTIMESTAMP")) return false;
  if (words.sees("(")) words.skip();
  return words.done();
}

class ClauseReader {
 public:
  ClauseReader(Client& client, const Table& table, Words words) : client_{client}, table_{table}, words_{words} {}

  Translation run() {
    while (words_.has(";")) words_.skip();  // What comes before makes a sequence.
    if (!words_.accept("ALTER TABLE ONLY|ALTER TABLE")) return kNoTranslation;
    take_qualified(words_);
    if (words_.accept("DROP CONSTRAINT IF EXISTS|DROP CONSTRAINT")) return drop_constraint(words_.name());
    if (words_.accept("ADD CONSTRAINT")) return add_constraint(words_.name());
    const Column* const column = words_.accept("ALTER COLUMN|ALTER") ? table_.column(words_.name()) : nullptr;
    return column == nullptr || column->is_generated ? kNoTranslation : alter_column(*column);
  }

 private:
  Translation alter(const std::string& clause, bool is_optional) const {
    return {.statement = "ALTER TABLE " + sql_name(table_.name) + clause, .is_optional = is_optional};
  }

  Translation alter_column(Column column) {
    const Column before = column;
    if (words_.sees("SET NOT NULL|DROP NOT NULL")) {
      column.not_null = words_.sees("SET");
      // The server would give a TIMESTAMP the present time.
      if (column.not_null && !before.not_null &&
          client_.execute(fmt::format("SELECT 1 FROM {} WHERE {} IS NULL LIMIT 1", sql_name(table_.name),
                                      sql_name(column.name))) > 0)
        throw Refusal{fmt::format("column {} has NULL on the target; copy the table afresh", display_name(column.name)),
                      false, "23502"};
    } else if (words_.sees("ADD GENERATED|SET DEFAULT nextval|SET DEFAULT pg_catalog . nextval")) {
      column.counts = true;
    } else if (words_.sees("DROP IDENTITY") || (column.counts && words_.sees("DROP DEFAULT"))) {
      column.counts = false;
    } else if (words_.sees("DROP DEFAULT")) {
      // After DROP DEFAULT a column that takes NULL would have to be given a value.
      return alter(
          fmt::format(" ALTER {} {}", sql_name(column.name), column.not_null ? "DROP DEFAULT" : "SET DEFAULT NULL"),
          true);
    } else {
      return words_.accept("SET DEFAULT") ? set_default(column) : kNoTranslation;
    }
    return column == before ? kNothingToDo : alter(modification_of(column), column.not_null);
  }

  Translation set_default(const Column& column) {
    const Kind kind = column.type.kind;
    if (is_present_time(words_) && (kind == Kind::kDatetime || kind == Kind::kTimestamp)) {
      Column stamped = column;  // ALTER would make MySQL take it for an expression.
      stamped.attributes = fmt::format(" DEFAULT CURRENT_TIMESTAMP({})", column.type.scale);
      return column.is_stamped ? kNothingToDo : alter(modification_of(stamped), true);
    }
    std::optional<std::string> text = constant_in(words_);
    if (!text) return kNoTranslation;
    const std::string word = to_lower(*text);
    if (kind == Kind::kInteger && (word == "true" || word == "t" || word == "false" || word == "f"))
      text = word[0] == 't' ? "1" : "0";
    if (kind >= Kind::kBinary && kind <= Kind::kBlob && text->starts_with("\\x")) text = from_hex(text->substr(2));
    try {
      Column changed = column;
      changed.attributes = " DEFAULT " + default_for({column.name, ValueType::kOutputText}, column, text.value_or(""));
      // MySQL takes a default for a long column only where the whole of it is defined.
      return alter(kind == Kind::kText || kind >= Kind::kBlob
                       ? modification_of(changed)
                       : fmt::format(" ALTER {} SET{}", sql_name(column.name), changed.attributes),
                   true);
    } catch (const Refusal&) {
      return kNoTranslation;
    }
  }

  // The names of all foreign keys of a database have to differ.
  std::string with_table(const std::string& name) const { return table_.name.table + '_' + name; }

  Translation drop_constraint(const std::string& name) const {
    for (const ForeignKey& key : table_.foreign_keys) {
      if (key.name == name || key.name == with_table(name))
        return alter(" DROP FOREIGN KEY " + sql_name(key.name), false);
    }
    return kNothingToDo;
  }

  Translation add_constraint(const std::string& name) {
    if (!words_.accept("FOREIGN KEY")) return kNoTranslation;
    if (!drop_constraint(name).statement.empty()) return kNothingToDo;
    const Names columns = words_.names();
    words_.expect("REFERENCES");
    const std::optional<Table> parent = client_.describe(take_qualified(words_));
    const Names referred = words_.names();
    if (!parent || words_.has("MATCH FULL|SET DEFAULT|SET NULL (")) return kNoTranslation;
    const Words start = words_;
    while (!words_.done() && !words_.sees("DEFERRABLE|NOT")) words_.skip();
    std::string clauses;
    for (std::size_t place = 0; place < columns.size(); ++place) {
      const Column* const own = table_.column(columns[place]);
      const Column* const other = parent->column(referred.at(place));
      if (own == nullptr || other == nullptr || (own->type.kind != Kind::kText && own->type.kind != Kind::kBlob) ||
          own->declared_type == other->declared_type)
        continue;
      Column bounded = *own;
      bounded.declared_type = other->declared_type;
      clauses += modification_of(bounded) + ',';
    }
    const bool is_taken = name.starts_with("ibfk_") ||
                          client_.execute(fmt::format("SELECT 1 FROM information_schema.referential_constraints WHERE "
                                                      "constraint_schema = {} AND constraint_name = {}",
                                                      literal(table_.name.schema), literal(name))) > 0;
    return alter(fmt::format("{} ADD CONSTRAINT {} FOREIGN KEY ({}) REFERENCES {} ({}) {}", clauses,
                             sql_name(is_taken ? with_table(name) : name), sql_names(columns), sql_name(parent->name),
                             sql_names(referred), start.text_until(words_)),
                 true);
  }

  Client& client_;
  const Table& table_;
  Words words_;
};

}  // namespace

Translation translate_clause(Client& client, const MappedDdl& ddl, const Table& table) {
  try {
    const std::vector<Token> tokens =
        tokens_of(ddl.statement, {.sql_mode = Dialect::kAnsiQuotes | Dialect::kNoBackslashes});
    return ClauseReader{client, table, Words{tokens}}.run();
  } catch (const Malformed&) {
    return kNoTranslation;
  }
}

std::string default_for(const ColumnDefinition& source, const Column& column, Bytes value) {
  std::string constant;
  append_literal(source, column, Value::of(value), constant);
  const Kind kind = column.type.kind;
  if (kind == Kind::kText || kind == Kind::kJson) {
    // MySQL garbles a quote or a backslash in an expression, at each later ALTER.
    const std::string text = value_text(source.type, value);
    const bool is_plain =
        std::ranges::all_of(text, [](char byte) { return byte >= ' ' && byte != '\'' && byte != '\\'; });
    return is_plain ? '(' + constant + ')' : fmt::format("(convert(x'{}' USING utf8mb4))", to_hex(text));
  }
  std::string escaped;
  for (const char byte : constant) escaped.append(byte == '\\' ? 2 : 1, byte);
  return kind == Kind::kBlob || kind == Kind::kGeometry ? '(' + escaped + ')' : escaped;
}

}  // namespace redogate::replicat::mysql
