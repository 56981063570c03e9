#include "common/params/statement.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"

namespace redogate::params {
namespace {

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> keywords) {
  return std::ranges::any_of(keywords, [&](std::string_view keyword) { return equal_ignoring_case(word, keyword); });
}

class Splitter {
 public:
  Splitter(std::string file, std::string_view content) : file_{std::move(file)}, rest_{content} {}

  std::vector<Statement> split() {
    std::vector<Statement> statements;
    for (skip_blanks_and_comments(); !rest_.empty(); skip_blanks_and_comments()) {
      const std::string_view word = next_word();
      if (equal_ignoring_case(word, "COMMENT")) {
        skip_rest_of_line();
      } else if (is_one_of(word, {"TABLE", "MAP", "SEQUENCE"})) {
        statements.push_back(up_to_semicolon(word));
      } else {
        statements.push_back(up_to_line_end(is_one_of(word, {"DDL", "TABLEEXCLUDE", "MAPEXCLUDE"})));
      }
    }
    return statements;
  }

  Statement up_to_line_end(bool semicolon_allowed) {
    Statement statement{.file = file_, .text = {}, .places = {}};
    while (!rest_.empty() && rest_.front() != '\n') copy_item(statement);
    return finish(std::move(statement), semicolon_allowed);
  }

 private:
  Statement up_to_semicolon(std::string_view keyword) {
    const Place start = place_;
    const auto fail = [&](std::string_view problem) {
      return error_at(file_, start, fmt::format("this {} statement {}", to_upper(keyword), problem));
    };
    Statement statement{.file = file_, .text = {}, .places = {}};
    int depth = 0;
    while (!rest_.starts_with(';')) {
      if (rest_.empty() || (!statement.text.empty() && at_start_of_next_statement())) {
        throw fail("does not end with a semicolon");
      }
      depth += static_cast<int>(rest_.front() == '(') - static_cast<int>(rest_.front() == ')');
      if (depth < 0) throw error_at(file_, place_, "this closing parenthesis has no opening one");
      copy_item(statement);
    }
    if (depth > 0) throw fail("has a parenthesis that is not closed");
    statement = finish(std::move(statement), false);
    advance();
    return statement;
  }

  bool at_start_of_next_statement() const {
    if (!at_line_start_) return false;
    const std::string_view word = next_word();
    return is_one_of(word, {"TABLE", "MAP"}) && word.size() < rest_.size() && is_blank(rest_[word.size()]);
  }

  // Copies a character or a whole quotation, or passes over a comment or a continuation.
  void copy_item(Statement& statement) {
    if (rest_.starts_with("--")) return skip_rest_of_line();
    if (rest_.front() == '&' && only_comment_follows(1)) {
      skip_rest_of_line();
      if (!rest_.empty()) copy_character(statement);
      return;
    }
    const char mark = rest_.front();
    const Place opening = place_;
    copy_character(statement);
    if (mark != '\'' && mark != '"') return;
    while (!rest_.starts_with(mark)) {
      if (rest_.empty() || rest_.front() == '\n') {
        throw error_at(file_, opening, fmt::format("the quote {} is not closed on its line", mark));
      }
      copy_character(statement);
    }
    copy_character(statement);
  }

  void copy_character(Statement& statement) {
    if (rest_.front() == '\0') throw error_at(file_, place_, "a NUL byte is not text: save the file as UTF-8");
    statement.text += rest_.front();
    statement.places.push_back(place_);
    advance();
  }

  Statement finish(Statement statement, bool semicolon_allowed) const {
    std::string& text = statement.text;
    while (!text.empty() && (is_blank(text.back()) || (semicolon_allowed && text.back() == ';'))) text.pop_back();
    statement.places.push_back(place_);
    statement.places.resize(text.size() + 1);
    return statement;
  }

  std::string_view next_word() const {
    const auto in_word = [](char c) { return is_letter(c) || is_digit(c) || c == '_'; };
    return {rest_.begin(), std::ranges::find_if_not(rest_, in_word)};
  }

  bool only_comment_follows(std::size_t from) const {
    const std::string_view tail = rest_.substr(std::min(rest_.find_first_not_of(" \t\r", from), rest_.size()));
    return tail.empty() || tail.starts_with('\n') || tail.starts_with("--");
  }

  void skip_blanks_and_comments() {
    while (!rest_.empty() && (is_blank(rest_.front()) || rest_.starts_with("--"))) {
      is_blank(rest_.front()) ? advance() : skip_rest_of_line();
    }
  }

  void skip_rest_of_line() {
    while (!rest_.empty() && rest_.front() != '\n') advance();
  }

  void advance() {
    const char passed = rest_.front();
    rest_.remove_prefix(1);
    at_line_start_ = passed == '\n' || (at_line_start_ && is_blank(passed));
    if (passed == '\n') {
      place_ = {.line = place_.line + 1, .column = 1};
    } else if (rest_.empty() || !continues_utf8_character(rest_.front())) {
      ++place_.column;
    }
  }

  std::string file_;
  std::string_view rest_;
  Place place_;
  bool at_line_start_ = true;  // Only blanks have come since.
};

}  // namespace

std::string at_place(std::string_view file, Place place, std::string_view message) {
  return file.empty() ? std::string{message} : fmt::format("{}:{}:{}: {}", file, place.line, place.column, message);
}

Error error_at(std::string_view file, Place place, std::string_view message) {
  return {file.empty() ? Code::kCommand : Code::kParameter, at_place(file, place, message), ""};
}

std::vector<Statement> split_statements(const std::string& file, std::string_view content) {
  constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";
  if (content.starts_with(kUtf8Mark)) content.remove_prefix(kUtf8Mark.size());
  return Splitter{file, content}.split();
}

Statement command_statement(std::string_view line) { return Splitter{"", trim(line)}.up_to_line_end(true); }

}  // namespace redogate::params
