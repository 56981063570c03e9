#include "common/daemon/answer.h"

#include <fmt/core.h>

#include "common/base/json.h"
#include "common/base/text.h"
#include "common/change/datetime_text.h"

namespace redogate {

Datum::Datum(std::string_view words) : text{words}, json{json_string(words)} {}
Datum::Datum(double number) : text{fmt::format("{:.2f}", number)}, json{fmt::format("{}", number)} {}

Datum::Datum(Duration duration)
    : text{format_duration(duration)}, json{fmt::format("{:.3f}", std::chrono::duration<double>{duration}.count())} {}

Datum::Datum(Timestamp time) : Datum{nullptr} {
  if (time == Timestamp{}) return;
  text = format_local_time(time);
  std::string iso = utc_text(time);
  iso[iso.find(' ')] = 'T';
  json = json_string(iso.substr(0, iso.rfind('+')) + 'Z');
}

Answer& Answer::say(std::string_view line) {
  text_.append(printable(line)) += '\n';
  return *this;
}

Answer& Answer::set(std::string_view key, const Datum& value) {
  members_[std::string{key}] = value.json;
  return *this;
}

Answer& Answer::show(std::string_view label, std::string_view text) {
  return say(fmt::format("{:<20} {}", label, text));
}

Answer& Answer::field(std::string_view label, std::string_view key, const Datum& value) {
  return show(label, value.text).set(key, value);
}

Answer& Answer::begin_list(std::string_view key) {
  lists_[std::string{key}];
  return *this;
}

Answer& Answer::add(std::string_view list, const Answer& item) {
  text_ += item.text_;
  lists_[std::string{list}].push_back(item.json());
  return *this;
}

Answer& Answer::add_value(std::string_view list, const Datum& value) {
  lists_[std::string{list}].push_back(value.json);
  return *this;
}

Answer& Answer::nest(std::string_view key, const Answer& inner) { return nest(key, inner.text_, inner.json()); }

Answer& Answer::nest(std::string_view key, std::string_view text, std::string json) {
  text_ += text;
  members_[std::string{key}] = std::move(json);
  return *this;
}

std::map<std::string, std::string> Answer::json_members() const {
  std::map<std::string, std::string> all{members_.begin(), members_.end()};
  for (const auto& [key, items] : lists_) all[key] = '[' + join(items, ",") + ']';
  return all;
}

std::string Answer::json() const {
  std::string text;
  JsonWriter json{text};
  json.begin_object();
  for (const auto& [key, value] : members_) json.key(key).raw(value);
  for (const auto& [key, items] : lists_) {
    json.key(key).begin_array();
    for (const std::string& item : items) json.raw(item);
    json.end_array();
  }
  json.end_object();
  return safe_json(text);
}

}  // namespace redogate
