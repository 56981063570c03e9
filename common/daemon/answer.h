// An answer to an operator's command in both its forms: text for people, and one JSON object for scripts.
#pragma once

#include <concepts>
#include <map>
#include <string>
#include <vector>

#include "common/base/clock.h"

namespace redogate {

// A value with its two spellings.
struct Datum {
  Datum(std::nullptr_t) : text{"none"}, json{"null"} {}
  Datum(std::string_view words);
  Datum(const std::string& words) : Datum{std::string_view{words}} {}
  Datum(const char* words) : Datum{std::string_view{words}} {}
  template <std::integral T>
  Datum(T number) : text{std::to_string(number)}, json{text} {}
  Datum(bool flag) : text{flag ? "yes" : "no"}, json{flag ? "true" : "false"} {}
  Datum(double number);
  Datum(Duration duration);  // 00:00:02, and seconds.
  Datum(Timestamp time);     // Local time, and ISO 8601 in UTC; null for the default.

  std::string text;
  std::string json;
};

class Answer {
 public:
  Answer& say(std::string_view line);                                               // For people only.
  Answer& set(std::string_view key, const Datum& value);                            // For scripts only.
  Answer& field(std::string_view label, std::string_view key, const Datum& value);  // For both.
  Answer& show(std::string_view label, std::string_view text);                      // A field's line, for people only.

  Answer& begin_list(std::string_view key);  // So that it is there even if it stays empty.
  Answer& add(std::string_view list, const Answer& item);
  Answer& add_value(std::string_view list, const Datum& value);
  Answer& nest(std::string_view key, const Answer& inner);
  Answer& nest(std::string_view key, std::string_view text, std::string json);

  const std::string& text() const { return text_; }
  std::string json() const;
  std::map<std::string, std::string> json_members() const;  // What json() is made of, by key.

 private:
  std::string text_;
  std::map<std::string, std::string, std::less<>> members_;
  std::map<std::string, std::vector<std::string>, std::less<>> lists_;
};

}  // namespace redogate
