#include "common/daemon/answer.h"

#include <fmt/core.h>

#include "common/base/json_text.h"
#include "common/base/text.h"
#include "common/change/datetime_text.h"
#include "common/daemon/safe_json.h"

namespace redogate {

Datum::Datum(std::string_view words) : text{words} { append_json_string(words, json); }
Datum::Datum(double number) : text{fmt::format("{:.2f}", number)}, json{fmt::format("{}", number)} {}

Datum::Datum(Duration duration)
    : text{format_duration(duration)}, json{fmt::format("{:.3f}", std::chrono::duration<double>{duration}.count())} {}

Datum::Datum(Timestamp time) : Datum{nullptr} {
  if (time == Timestamp{}) return;
  text = format_local_time(time);
  std::string iso = utc_text(time);
  iso[iso.find(' ')] = 'T';
  json = '"' + iso.substr(0, iso.rfind('+')) + "Z\"";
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

std::string Answer::json() const {
  std::vector<std::string> parts;
  parts.reserve(members_.size() + lists_.size());
  for (const auto& [key, value] : members_) parts.push_back(fmt::format("{}:{}", Datum{key}.json, value));
  for (const auto& [key, items] : lists_) parts.push_back(fmt::format("{}:[{}]", Datum{key}.json, join(items, ",")));
  return safe_json('{' + join(parts, ",") + '}');
}

}  // namespace redogate
