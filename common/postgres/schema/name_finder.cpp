#include "common/postgres/schema/name_finder.h"

#include <algorithm>

#include "common/base/text.h"

namespace redogate::postgres {
namespace {

constexpr std::string_view kOperatorCharacters = "+-*/<>=~!@#%^&|`?";

struct SqlToken {
  enum class Kind : std::uint8_t { kName, kKeyword, kConstant, kOperator, kBlank, kOther };

  Kind kind = Kind::kOther;
  std::string_view text{};
};

// The server doubles a quote within quotes, and never escapes it.
std::size_t quoted_size(std::string_view sql) {
  std::size_t end = 0;
  while (end < sql.size() && sql[end] == sql.front())
    end = std::min(sql.find(sql.front(), end + 1), sql.size() - 1) + 1;
  return end;
}

template <typename Test>
std::string_view leading(std::string_view sql, Test test) {
  return sql.substr(0, static_cast<std::size_t>(std::ranges::find_if_not(sql, test) - sql.begin()));
}

// The server writes keywords in capitals, and quotes any name that has one.
SqlToken first_token(std::string_view sql) {
  using enum SqlToken::Kind;
  const char first = sql.front();
  if (first == '"' || first == '\'') return {first == '"' ? kName : kConstant, sql.substr(0, quoted_size(sql))};
  if (is_blank(first)) return {kBlank, leading(sql, is_blank)};
  if (is_word_character(first))
    return {first == '_' || (first >= 'a' && first <= 'z') ? kName : kKeyword, leading(sql, is_word_character)};
  if (const auto symbol = leading(sql, [](char c) { return kOperatorCharacters.find(c) != std::string_view::npos; });
      !symbol.empty()) {
    return {kOperator, symbol};
  }
  if (first == '$') {
    const std::string_view tag = sql.substr(0, leading(sql.substr(1), is_letter).size() + 2);
    const std::size_t end = tag.size() > 1 && tag.ends_with('$') ? sql.find(tag, tag.size()) : std::string_view::npos;
    if (end != std::string_view::npos) return {kOther, sql.substr(0, end + tag.size())};
  }
  return {kOther, sql.substr(0, sql.starts_with("::") ? 2 : 1)};
}

std::vector<SqlToken> tokens_of(std::string_view sql) {
  std::vector<SqlToken> tokens;
  for (; !sql.empty(); sql.remove_prefix(tokens.back().text.size())) tokens.push_back(first_token(sql));
  return tokens;
}

class NameFinder {
 public:
  NameFinder(std::string_view sql, const KnownNames& known) : tokens_{tokens_of(sql)}, known_{known} {}

  SqlText run() {
    for (std::size_t at = 0; at < tokens_.size(); ++at) note_table_without_alias(at);
    for (std::size_t at = 0; at < tokens_.size();) at += take(at);
    return std::move(text_);
  }

 private:
  using enum SqlToken::Kind;

  // Also for a place before the first, which wraps around.
  SqlToken token(std::size_t at) const { return at < tokens_.size() ? tokens_[at] : SqlToken{}; }
  bool begins_pair(std::size_t at) const {
    return token(at).kind == kName && token(at + 1).text == "." && token(at - 1).text != ".";
  }
  TableName pair_at(std::size_t at) const { return {unquoted_name(token(at).text), unquoted_name(token(at + 2).text)}; }

  const ObjectName* find(const TableName& name, bool prefers_routine) const {
    const ObjectName* found = nullptr;
    for (auto [entry, end] = known_.equal_range(name); entry != end; ++entry) {
      if (found == nullptr || entry->second.is_routine == prefers_routine) found = &entry->second.object;
    }
    return found;
  }

  // Its columns are then qualified with its own name, which has to change with it.
  void note_table_without_alias(std::size_t at) {
    if (!begins_pair(at) || token(at - 1).text == "::") return;
    const ObjectName* table = find(pair_at(at), false);
    const bool has_alias = token(at + 3).kind == kBlank && token(at + 4).kind == kName;
    if (table != nullptr && table->kind == ObjectName::Kind::kTable && !has_alias)
      qualifiers_[table->name.table] = table;
  }

  // Each returns how many tokens it has taken.
  std::size_t take(std::size_t at) {
    std::size_t taken = 0;
    if (begins_pair(at)) {
      taken = token(at + 2).kind == kOperator ? take_operator(at) : take_qualified_name(at);
      if (taken == 0) taken = take_qualifier(at);
    } else if (token(at).kind == kConstant) {
      taken = take_constant(at);
    } else if (token(at).kind == kName && token(at - 2).text == "SCHEMA") {
      taken = add(find({unquoted_name(token(at).text), ""}, false), SqlText::Form::kSchema, 1);
    }
    if (taken == 0) text_ += std::string{token(at).text};
    return std::max<std::size_t>(taken, 1);
  }

  std::size_t add(const ObjectName* object, SqlText::Form form, std::size_t tokens) {
    if (object == nullptr) return 0;
    text_ += SqlText{*object, form};
    return tokens;
  }

  // An operator does not depend on its commutator, so that one is not known.
  std::size_t take_operator(std::size_t at) {
    const ObjectName unknown{ObjectName::Kind::kOther, pair_at(at)};
    const ObjectName* found = find(unknown.name, true);
    if (found == nullptr && token(at - 2).text == "OPERATOR" && unknown.name.schema != "pg_catalog") found = &unknown;
    return add(found, SqlText::Form::kSchema, 1);
  }

  std::size_t take_qualified_name(std::size_t at) {
    if (token(at + 2).kind != kName) return 0;
    return add(find(pair_at(at), token(at + 3).text == "("), SqlText::Form::kQualified, 3);
  }

  std::size_t take_qualifier(std::size_t at) {
    const auto found = qualifiers_.find(unquoted_name(token(at).text));
    if (found == qualifiers_.end() || token(at - 1).text == "::" || token(at + 3).text == "(") return 0;
    return add(found->second, SqlText::Form::kBare, 1);
  }

  std::size_t take_constant(std::size_t at) {
    const std::string_view type = token(at + 2).text;
    if (token(at + 1).text != "::" || !type.starts_with("reg") || token(at + 3).text == ".") return 0;
    const std::string value = unquoted_name(token(at).text);
    const NameFinder inner{value, known_};
    if (inner.tokens_.size() != 3 || !inner.begins_pair(0)) return 0;
    return add(find(inner.pair_at(0), type == "regproc"), SqlText::Form::kLiteral, 1);
  }

  std::vector<SqlToken> tokens_;
  const KnownNames& known_;
  std::map<std::string, const ObjectName*> qualifiers_;
  SqlText text_;
};

}  // namespace

SqlText with_names_apart(std::string_view sql, const KnownNames& known) { return NameFinder{sql, known}.run(); }

std::vector<std::string> split_sql_list(std::string_view list) {
  std::vector<std::string> parts(list.empty() ? 0 : 1);
  for (const SqlToken& token : tokens_of(list)) {
    if (token.text == ",") {
      parts.emplace_back();
    } else if (token.kind != SqlToken::Kind::kBlank || !parts.back().empty()) {
      parts.back() += token.text;
    }
  }
  return parts;
}

std::string unquoted_name(std::string_view name) {
  if (name.size() < 2 || (name.front() != '"' && name.front() != '\'')) return std::string{name};
  std::string plain;
  for (std::size_t at = 1; at + 1 < name.size(); at += name[at] == name.front() ? 2U : 1U) plain += name[at];
  return plain;
}

}  // namespace redogate::postgres
