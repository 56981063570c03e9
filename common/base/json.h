// The one writer of JSON. The usual libraries do not serve: numbers here have any number of digits, strings may have
// bytes that are not UTF-8, and jsonb has to be printed with PostgreSQL's own escapes.
#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <string_view>

namespace redogate {

// Appends `text` as a JSON string, with exactly the escapes that PostgreSQL uses when it prints jsonb.
void append_json_string(std::string_view text, std::string& out);
std::string json_string(std::string_view text);

// Appends one value to `out`, with no blanks, and puts in the commas. Members stay in the order they are given.
class JsonWriter {
 public:
  explicit JsonWriter(std::string& out) : out_{out} {}

  JsonWriter& begin_object() { return open('{'); }
  JsonWriter& end_object() { return close('}'); }
  JsonWriter& begin_array() { return open('['); }
  JsonWriter& end_array() { return close(']'); }
  JsonWriter& key(std::string_view name);      // Its value comes next.
  JsonWriter& raw_key(std::string_view json);  // The same for what json_string() has made of a name.

  JsonWriter& string(std::string_view text);
  JsonWriter& string_or_null(std::string_view text) { return text.empty() ? null() : string(text); }
  template <std::integral T>
  JsonWriter& number(T value) {
    return raw(std::to_string(value));
  }
  JsonWriter& boolean(bool value) { return raw(value ? "true" : "false"); }
  JsonWriter& null() { return raw("null"); }
  JsonWriter& raw(std::string_view json);  // A value, or some members, that are JSON already.

 private:
  JsonWriter& open(char bracket);
  JsonWriter& close(char bracket);
  void separate();

  std::string& out_;
  bool follows_value_ = false;
};

struct JsonMember {
  std::string_view name;
  std::string_view json;  // Its value.
};

std::string json_object(std::initializer_list<JsonMember> members);
std::string json_members(std::initializer_list<JsonMember> members);  // The same without braces, for JsonWriter::raw().

// JSON that any parser takes and any terminal only shows. It escapes the control characters that JSON lets stand. A
// byte that is no part of a character becomes U+FFFD: a database in SQL_ASCII may have those, and so may a text that
// was cut short for a message.
std::string safe_json(std::string_view json);

}  // namespace redogate
