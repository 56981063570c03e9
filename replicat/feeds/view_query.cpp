#include "replicat/feeds/view_query.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"
#include "replicat/targets/interface/feed_sql.h"

namespace redogate::replicat {
namespace {

using Kind = ViewQuery::Item::Kind;

struct Token {
  std::string_view text;
  std::string name;  // Folded or unquoted; empty for what is no word.
  int depth;         // A parenthesis has that of what is around it.

  bool is(std::string_view word) const { return equal_ignoring_case(text, word); }
  bool operator==(const Token& other) const { return name.empty() ? text == other.text : name == other.name; }
};
using Tokens = std::span<const Token>;

bool is_in_word(char c) { return is_word_character(c) || c == '$' || (c & 0x80) != 0; }

std::size_t size_of_quoted(std::string_view text, std::string& content) {
  for (std::size_t at = 1; at < text.size(); ++at) {
    if (text[at] == text[0]) {
      ++at;  // A quote that is doubled stands for itself.
      if (at == text.size() || text[at] != text[0]) return at;
    }
    content += text[at];
  }
  refuse_view("a quote is not closed");
}

// PostgreSQL reads these as a time when it parses the query, and then sees a constant.
void refuse_if_moment(const std::string& constant) {
  const std::string_view text = trim(constant);
  const std::string word = to_lower({text.begin(), std::ranges::find_if_not(text, is_letter)});
  if (word == "now" || word == "today" || word == "tomorrow" || word == "yesterday")
    refuse_view(fmt::format("'{}' may be a time, which does not depend on one row alone", word),
                "If it is meant as text, write it in two parts, joined by ||.");
}

// Whatever could hide a clause from this reading is refused.
std::vector<Token> tokens_of(std::string_view text) {
  std::vector<Token> tokens;
  int depth = 0;
  for (text = trim(text); !text.empty() && text != ";" && depth >= 0;
       text = trim(text.substr(tokens.back().text.size()))) {
    const char c = text.front();
    if (c == ';' || c == '$' || c == '`' || text.starts_with("--") || text.starts_with("/*") ||
        to_lower(text.substr(0, 2)) == "e'")
      refuse_view("it has a comment, a second statement, or a constant that is not in plain single quotes");
    Token token{text.substr(0, 1), "", c == ')' || c == ']' ? --depth : c == '(' || c == '[' ? depth++ : depth};
    if (c == '\'' || c == '"') {
      token.text = text.substr(0, size_of_quoted(text, token.name));
      if (c == '\'') {
        refuse_if_moment(token.name);
        token.name.clear();
      }
    } else if (is_in_word(c)) {
      token.text = {text.begin(), std::ranges::find_if_not(text, is_in_word)};
      if (!is_digit(c)) token.name = to_lower(token.text);
    }
    tokens.push_back(std::move(token));
  }
  if (depth != 0) refuse_view("its parentheses do not match");
  return tokens;
}

std::string text_of(Tokens tokens) {
  if (tokens.empty()) refuse_view("a clause or an expression is empty");
  return {tokens.front().text.begin(), tokens.back().text.end()};
}

// Returns what follows the word, and leaves what comes before it.
std::optional<Tokens> cut_at(Tokens& tokens, std::string_view word) {
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    if (tokens[at].depth != 0 || !tokens[at].is(word) ||
        (at > 0 && (tokens[at - 1].is("distinct") || tokens[at - 1].is("."))))
      continue;
    return std::exchange(tokens, tokens.first(at)).subspan(at + 1);
  }
  return std::nullopt;
}

std::vector<Tokens> list_in(Tokens tokens) {
  std::vector<Tokens> list{tokens};
  while (const auto rest = cut_at(list.back(), ",")) list.push_back(*rest);
  return list;
}

void refuse_other_clauses(Tokens tokens) {
  if (tokens.empty() || !tokens.front().is("select")) refuse_view("it does not begin with SELECT");
  if (tokens.size() > 1 && tokens[1].is("distinct")) refuse_view("it has DISTINCT", "Use GROUP BY.");
  for (const char* word : {"join", "union", "intersect", "except", "having", "order", "limit", "offset", "fetch",
                           "window", "over", "filter", "rollup", "cube", "grouping", "into", "for", "tablesample"}) {
    if (Tokens all = tokens; cut_at(all, word))
      refuse_view(fmt::format("it has {}", to_upper(word)),
                  "A view is a filtered projection of one table, or its GROUP BY. Do the rest when reading it.");
  }
}

void take_table(Tokens tokens, ViewQuery& query) {
  if (!tokens.empty() && !tokens[0].name.empty()) {
    const bool has_schema = tokens.size() > 2 && tokens[1].is(".");
    query.table = has_schema ? TableName{tokens[0].name, tokens[2].name} : TableName{"", tokens[0].name};
    tokens = tokens.subspan(has_schema ? 3 : 1);
    if (tokens.size() == 2 && tokens[0].is("as")) tokens = tokens.subspan(1);
    query.alias_name = tokens.empty() ? query.table.table : tokens[0].name;
    query.alias = enclose(query.alias_name, '"');
    if (tokens.empty() || (tokens.size() == 1 && !tokens[0].name.empty())) return;
  }
  refuse_view("its FROM is not one table");
}

// Takes the name off its end, if it has one.
std::string take_name(Tokens& item, const ViewQuery& query, const ViewQuery::Lookup& lookup) {
  if (item.size() > 2 && item[item.size() - 2].is("as"))
    return std::exchange(item, item.first(item.size() - 2)).back().name;
  std::string name = lookup.names(text_of(item), query).front();
  if (item.size() < 2 || !equal_ignoring_case(item.back().name, name)) return name;
  const std::string_view before = item[item.size() - 2].text;
  if (is_in_word(before.back()) || before.back() == ')' || before.back() == '"' || before.back() == '\'')
    item = item.first(item.size() - 1);
  return name;
}

ViewQuery::Item item_of(Tokens tokens, std::string name) {
  const bool is_call = tokens.size() > 3 && tokens[1].is("(") && std::ranges::count(tokens, 0, &Token::depth) == 3 &&
                       tokens.back().is(")");
  const std::string function = is_call ? tokens[0].name : "";
  const Tokens inside = is_call ? tokens.subspan(2, tokens.size() - 3) : tokens;
  if ((function == "min" || function == "max") &&
      std::ranges::none_of(inside, [](const Token& token) { return token.is(","); }))
    refuse_view("it has MIN or MAX, and the log does not tell the next value when that row goes");
  const Kind kind = function == "count" ? Kind::kCount
                    : function == "sum" ? Kind::kSum
                    : function == "avg" ? Kind::kAverage
                                        : Kind::kValue;
  if (kind == Kind::kValue) return {kind, text_of(tokens), std::move(name)};
  if (inside.front().is("distinct")) refuse_view("it has an aggregate of DISTINCT values");
  return {kind, text_of(inside) == "*" ? "1" : text_of(inside), std::move(name)};
}

bool is_same_expression(const std::string& one, const std::string& other, const ViewQuery& query) {
  const auto bare = [&](const std::string& text) {
    std::vector<Token> tokens = tokens_of(text);
    for (auto at = tokens.begin(); tokens.end() - at > 1;)
      at = enclose(at->name, '"') == query.alias && at[1].is(".") ? tokens.erase(at, at + 2) : at + 1;
    return tokens;
  };
  return bare(one) == bare(other);
}

// A group may also be given by an item's number or name.
void take_groups(Tokens tokens, ViewQuery& query, const ViewQuery::Lookup& lookup) {
  if (tokens.empty() || !tokens.front().is("by")) refuse_view("GROUP has no BY");
  const std::vector<std::string> columns = lookup.names("*", query);
  for (const Tokens group : list_in(tokens.subspan(1))) {
    std::string& expression = query.groups.emplace_back(text_of(group));
    for (std::size_t index = 0; group.size() == 1 && index < query.items.size(); ++index) {
      const ViewQuery::Item& item = query.items[index];
      const bool by_name = item.name == group[0].name && std::ranges::count(columns, item.name) == 0;
      if (item.kind == Kind::kValue && (by_name || group[0].is(std::to_string(index + 1))))
        expression = item.expression;
    }
    if (std::ranges::all_of(tokens_of(expression), [](const Token& token) { return token.name.empty(); }))
      refuse_view(fmt::format("it groups by {}, which is no value of a row", expression));
  }
}

// The log has only some of a row's columns.
void refuse_whole_rows(const ViewQuery& query, const ViewQuery::Lookup& lookup) {
  const bool is_also_column = std::ranges::count(lookup.names("*", query), query.alias_name) != 0;
  std::vector<std::string> expressions = query.groups;
  expressions.push_back(query.condition);
  for (const ViewQuery::Item& item : query.items) expressions.push_back(item.expression);
  for (const std::string& expression : expressions) {
    const std::vector<Token> tokens = tokens_of(expression);
    const auto is = [&](std::size_t at, std::string_view text) { return at < tokens.size() && tokens[at].is(text); };
    for (std::size_t at = 0; at < tokens.size(); ++at) {
      if (tokens[at].name == query.alias_name &&
          (is(at + 1, ".") ? is(at + 2, "*") : !is_also_column && !is(at + 1, "(")))
        refuse_view(fmt::format("{} reads a whole row", expression), "Name its columns.");
    }
  }
}

void refuse_repeated_names(const ViewQuery& query) {
  for (const ViewQuery::Item& item : query.items) {
    if (std::ranges::count(query.items, item.name, &ViewQuery::Item::name) > 1)
      throw feed_mistake(fmt::format("two columns of the view are called {}", item.name), "Name them with AS.");
  }
}

}  // namespace

ViewQuery ViewQuery::parse(std::string_view text, const Lookup& lookup) {
  const std::vector<Token> tokens = tokens_of(text);
  refuse_other_clauses(tokens);
  ViewQuery query;
  Tokens rest = Tokens{tokens}.subspan(1);
  const auto grouping = cut_at(rest, "group");
  if (const auto condition = cut_at(rest, "where")) query.condition = text_of(*condition);
  take_table(cut_at(rest, "from").value_or(Tokens{}), query);
  query.table = lookup.table(query.table);
  for (Tokens item : list_in(rest)) {
    if (!item.empty() && item.back().is("*")) {
      for (const std::string& column : lookup.names(text_of(item), query))
        query.items.push_back({Kind::kValue, enclose(column, '"'), column});
      continue;
    }
    std::string name = take_name(item, query, lookup);
    query.items.push_back(item_of(item, std::move(name)));
  }
  if (grouping) take_groups(*grouping, query, lookup);
  query.is_summary =
      grouping || std::ranges::any_of(query.items, [](const Item& item) { return item.kind != Kind::kValue; });
  for (Item& item : query.items) {
    if (!query.is_summary || item.kind != Kind::kValue) continue;
    const auto found = std::ranges::find_if(
        query.groups, [&](const std::string& group) { return is_same_expression(group, item.expression, query); });
    if (found == query.groups.end())
      refuse_view(fmt::format("{} is neither one of its groups nor a plain COUNT, SUM or AVG", item.expression),
                  "Compute it when reading the view.");
    item.group = static_cast<std::size_t>(found - query.groups.begin());
  }
  if (query.is_summary) refuse_whole_rows(query, lookup);
  refuse_repeated_names(query);
  return query;
}

std::string ViewQuery::text(const std::string& quoted_table) const {
  constexpr std::array kFunctions{"", "count", "sum", "avg"};
  std::vector<std::string> list;
  list.reserve(items.size());
  for (const Item& item : items) {
    const std::string call = fmt::format("{}({})", kFunctions.at(static_cast<std::size_t>(item.kind)), item.expression);
    list.push_back((item.kind == Kind::kValue ? item.expression : call) + " AS " + enclose(item.name, '"'));
  }
  return fmt::format("SELECT {} FROM {} AS {} WHERE {}{}", join(list, ", "), quoted_table, alias, condition,
                     groups.empty() ? "" : " GROUP BY " + join(groups, ", "));
}

}  // namespace redogate::replicat
