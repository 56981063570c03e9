#include "common/mysql/schema/tokens.h"

#include <algorithm>
#include <charconv>
#include <ranges>

#include "common/base/text.h"
#include "common/mysql/values/hex.h"

namespace redogate::mysql {
namespace {

bool is_in_word(char c) { return is_word_character(c) || c == '$' || (c & 0x80) != 0; }

std::string bytes_of_digits(std::string digits, bool is_binary) {
  const std::size_t in_byte = is_binary ? 8 : 2;
  digits.insert(0, -digits.size() % in_byte, '0');
  std::string bytes;
  for (const char* at = digits.data(); at != digits.data() + digits.size(); at += in_byte) {
    std::uint8_t byte = 0;
    if (std::from_chars(at, at + in_byte, byte, is_binary ? 2 : 16).ptr != at + in_byte) return "";
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

class Tokenizer {
 public:
  Tokenizer(std::string_view text, const Dialect& dialect) : rest_{text}, dialect_{dialect} {}

  const char* place() const { return rest_.data(); }

  bool has_more() {
    while (!rest_.empty() && skip_gap()) {
    }
    return !rest_.empty();
  }

  Token next(bool follows_name) {
    using enum Token::Form;
    const char first = rest_.front();
    if (first == '`' || (first == '"' && dialect_.has(Dialect::kAnsiQuotes))) return {kName, quoted(false)};
    if (first == '\'' || first == '"') return {kText, quoted(!dialect_.has(Dialect::kNoBackslashes))};
    if (const std::size_t size = follows_name && first == '.' ? 0 : size_of_number(); size > 0)
      return {kNumber, take(size)};
    if (!is_in_word(first)) return {kSymbol, take(1)};
    std::string word = take(static_cast<std::size_t>(std::ranges::find_if_not(rest_, is_in_word) - rest_.begin()));
    const std::string lower = to_lower(word);
    if ((lower == "x" || lower == "b") && rest_.starts_with('\''))
      return {kBytes, bytes_of_digits(quoted(false), lower == "b")};
    const std::string bytes =
        word.starts_with("0x") || word.starts_with("0b") ? bytes_of_digits(word.substr(2), word[1] == 'b') : "";
    return bytes.empty() ? Token{kWord, std::move(word)} : Token{kBytes, bytes};
  }

 private:
  std::string take(std::size_t size) {
    std::string taken{rest_.substr(0, size)};
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool skip_past(std::string_view end) {
    rest_.remove_prefix(std::min(rest_.find(end), rest_.size() - std::min(rest_.size(), end.size())) +
                        std::min(rest_.size(), end.size()));
    return true;
  }

  // The server reads what is in /*!80016 ... */, if it has that version. MariaDB passes over those of MySQL 5.7 on.
  bool skip_gap() {
    constexpr unsigned kFirstOfMysqlAlone = 50700;
    constexpr unsigned kFirstOfMariadb = 100000;
    if (is_blank(rest_.front())) return skip_past(rest_.substr(0, 1));
    if (rest_.starts_with('#') || (rest_.starts_with("--") && (rest_.size() == 2 || is_blank(rest_[2]))))
      return skip_past("\n");
    if (rest_.starts_with("*/") && std::exchange(is_in_comment_, false)) return skip_past("*/");
    if (!rest_.starts_with("/*")) return false;
    rest_.remove_prefix(2);
    const bool is_mariadbs = dialect_.is_mariadb && rest_.starts_with("M!");
    if (!rest_.starts_with('!') && !is_mariadbs) return skip_past("*/");
    skip_past("!");
    unsigned version = 0;
    take(static_cast<std::size_t>(std::from_chars(rest_.begin(), rest_.end(), version).ptr - rest_.begin()));
    const bool is_foreign =
        dialect_.is_mariadb && !is_mariadbs && version >= kFirstOfMysqlAlone && version < kFirstOfMariadb;
    is_in_comment_ = version <= dialect_.version && !is_foreign;
    return is_in_comment_ || skip_past("*/");
  }

  // 0 if none comes next. A name may begin with digits.
  std::size_t size_of_number() const {
    if (!is_digit(rest_.front()) && rest_.front() != '.') return 0;
    double value = 0;
    const auto size = static_cast<std::size_t>(std::from_chars(rest_.begin(), rest_.end(), value).ptr - rest_.begin());
    return size < rest_.size() && is_in_word(rest_[size]) ? 0 : size;
  }

  std::string quoted(bool has_escapes) {
    ByteReader reader{rest_};
    const char mark = reader.read<char>("a quote");
    std::string text;
    for (;;) {
      char c = reader.read<char>("a closing quote");
      if (c == mark && !reader.rest().starts_with(mark)) break;
      if (c == mark) {
        reader.skip(1, "a quote");
      } else if (c == '\\' && has_escapes) {
        c = reader.read<char>("a closing quote");
        if (c == '%' || c == '_') text += '\\';
        if (const std::size_t known = Bytes{"0bnrtZ"}.find(c); known != Bytes::npos)
          c = Bytes{"\0\b\n\r\t\x1A", 6}[known];
      }
      text += c;
    }
    rest_ = reader.rest();
    return text;
  }

  std::string_view rest_;
  const Dialect& dialect_;
  bool is_in_comment_ = false;
};

}  // namespace

std::vector<Token> tokens_of(std::string_view statement, const Dialect& dialect, std::size_t most) {
  std::vector<Token> tokens;
  for (Tokenizer tokenizer{statement, dialect}; tokens.size() < most && tokenizer.has_more();) {
    const bool follows_name = !tokens.empty() && tokens.back().form <= Token::Form::kName &&
                              !equal_ignoring_case(tokens.back().text, "DEFAULT");
    const char* const start = tokenizer.place();
    tokens.push_back(tokenizer.next(follows_name));
    tokens.back().as_written = {start, tokenizer.place()};
  }
  if (!tokens.empty() && tokens.back().form == Token::Form::kSymbol && tokens.back().text == ";") tokens.pop_back();
  return tokens;
}

bool Words::accept(std::string_view phrase) {
  for (const auto alternative : std::views::split(phrase, '|')) {
    std::span left = rest_;
    const auto is_next = [&](const auto& word) {
      if (left.empty() || (left.front().form != Token::Form::kWord && left.front().form != Token::Form::kSymbol))
        return false;
      return equal_ignoring_case(std::exchange(left, left.subspan(1)).front().text, {word.begin(), word.end()});
    };
    if (!std::ranges::all_of(std::views::split(alternative, ' '), is_next)) continue;
    rest_ = left;
    return true;
  }
  return false;
}

void Words::expect(std::string_view phrase) {
  if (!accept(phrase)) throw Malformed{std::string{phrase} + " was expected"};
}

bool Words::has(std::string_view phrase) const {
  Words words = *this;
  while (!words.done() && !words.sees(phrase)) words.skip();
  return !words.done();
}

const Token& Words::take() {
  if (done()) throw Malformed{"it ends too soon"};
  return std::exchange(rest_, rest_.subspan(1)).front();
}

std::string Words::name() {
  if (!next_is(Token::Form::kWord) && !next_is(Token::Form::kName) && !next_is(Token::Form::kText))
    throw Malformed{"a name was expected"};
  return take().text;
}

std::uint64_t Words::number() {
  const std::string& text = take().text;
  std::uint64_t value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc{})
    throw Malformed{"a number was expected"};
  return value;
}

Words Words::parenthesized() {
  expect("(");
  const std::span all = rest_;
  for (int depth = 1; depth > 0;) {
    const Token& token = take();
    if (token.form == Token::Form::kSymbol) depth += token.text == "(" ? 1 : token.text == ")" ? -1 : 0;
  }
  return Words{all.first(all.size() - rest_.size() - 1)};
}

std::vector<std::string> Words::names() {
  std::vector<std::string> all;
  for (Words item : parenthesized().list()) all.push_back(item.name());
  return all;
}

std::vector<Words> Words::list() {
  std::vector<Words> items;
  while (!done()) {
    const std::span from = rest_;
    while (!done() && !sees(",")) skip();
    items.emplace_back(from.first(from.size() - rest_.size()));
    accept(",");
  }
  return items;
}

std::string Words::text_until(const Words& later) const {
  std::string text;
  const char* end = nullptr;
  for (const Token& token : rest_.first(rest_.size() - later.rest_.size())) {
    text.append(text.empty() || token.as_written.data() == end ? "" : " ").append(token.as_written);
    end = token.as_written.end();
  }
  return text;
}

}  // namespace redogate::mysql
