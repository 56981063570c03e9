// A statement of MySQL's, as words.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/base/byte_reader.h"

namespace redogate::mysql {

// Whatever decides how a statement is read.
struct Dialect {
  static constexpr std::uint64_t kRealAsFloat = 1;  // Bits of sql_mode.
  static constexpr std::uint64_t kAnsiQuotes = 1 << 2;
  static constexpr std::uint64_t kOracle = 1 << 9;
  static constexpr std::uint64_t kZeroIsNumber = 1 << 19;
  static constexpr std::uint64_t kNoBackslashes = 1 << 20;
  static constexpr std::uint64_t kStrict = 3 << 21;

  bool is_mariadb = false;
  unsigned version = 0;
  std::uint64_t sql_mode = 0;

  bool has(std::uint64_t mode) const { return (sql_mode & mode) != 0; }
};

struct Token {
  enum class Form : std::uint8_t { kWord, kName, kText, kNumber, kBytes, kSymbol };

  Form form;
  std::string text;
  std::string_view as_written{};  // It borrows from the statement.
};

// This and all below throw Malformed. It stops after `most`.
std::vector<Token> tokens_of(std::string_view statement, const Dialect& dialect, std::size_t most = SIZE_MAX);

// Walks over tokens that it borrows.
class Words {
 public:
  explicit Words(std::span<const Token> tokens) : rest_{tokens} {}

  bool done() const { return rest_.empty(); }
  bool next_is(Token::Form form) const { return !done() && rest_.front().form == form; }
  // `phrase` is keywords or symbols with blanks between them, and alternatives with | between them.
  bool sees(std::string_view phrase) const { return Words{*this}.accept(phrase); }
  bool accept(std::string_view phrase);
  void expect(std::string_view phrase);
  bool has(std::string_view phrase) const;  // Anywhere outside parentheses.

  const Token& take();
  std::string name();
  std::uint64_t number();
  Words parenthesized();
  std::vector<std::string> names();  // A list of them, in parentheses.
  void skip() { sees("(") ? static_cast<void>(parenthesized()) : static_cast<void>(take()); }
  std::string text_until(const Words& later) const;  // As it was written, without its comments.
  std::vector<Words> list();                         // All the rest, cut at its commas.

 private:
  std::span<const Token> rest_;
};

}  // namespace redogate::mysql
