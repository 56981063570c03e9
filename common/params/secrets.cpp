#include "common/params/secrets.h"

#include <algorithm>

#include "common/base/text.h"

namespace redogate::params {
namespace {

constexpr std::string_view kStars = "********";

// Where the quotation that begins at `start` ends. A connection string escapes with a backslash.
std::size_t end_of_quotation(std::string_view text, std::size_t start) {
  for (std::size_t at = start + 1; at < text.size() && text[at] != '\n'; ++at) {
    const bool doubled = text[at] == text[start] && at + 1 < text.size() && text[at + 1] == text[start];
    if (text[at] == '\\' || doubled) {
      ++at;
    } else if (text[at] == text[start]) {
      return at + 1;
    }
  }
  return std::min(text.find('\n', start), text.size());
}

// It errs on the long side, since a mistyped command is logged too.
std::size_t end_of_password(std::string_view text, std::size_t start) {
  std::size_t at = start;
  while (at < text.size() && !is_blank(text[at])) {
    const bool opens = (text[at] == '"' || text[at] == '\'') && (at == start || text[at - 1] == text[at]);
    at = opens ? end_of_quotation(text, at) : at + (text[at] == '\\' ? 2 : 1);
  }
  return std::min(at, text.size());
}

// With the line, which may be continued: a quotation that was mistyped would end too soon.
std::size_t end_of_command(std::string_view text, std::size_t start) {
  std::size_t end = std::min(text.find('\n', start), text.size());
  while (end < text.size() && trim(text.substr(start, end - start)).ends_with('&'))
    end = std::min(text.find('\n', end + 1), text.size());
  return end;
}

// Where the value begins, in a SETENV of a variable such as AWS_SECRET_ACCESS_KEY.
std::size_t secret_in_setenv(std::string_view lower, std::size_t start) {
  const std::string_view line = lower.substr(start, lower.find('\n', start) - start);
  const std::string_view name = line.substr(0, line.find('='));
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  const bool is_secret = has("secret") || has("token") || has("_key") || (has("_pass") && !has("password"));
  return is_secret && name != line ? lower.find_first_not_of(" \t", start + name.size() + 1) : std::string::npos;
}

}  // namespace

std::string without_passwords(std::string_view text) {
  constexpr std::string_view kWord = "password";
  constexpr std::string_view kCommandWord = "restorecommand";
  const std::string lower = to_lower(text);
  std::string result;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view rest = std::string_view{lower}.substr(at);
    std::size_t secret = std::string::npos;
    std::size_t end = 0;
    if (rest.starts_with(kWord) && rest.find_first_of(" \t\r\n=,\"'&") == kWord.size()) {
      secret = lower.find_first_not_of(" \t\r\n=,&", at + kWord.size());
      if (secret != std::string::npos) end = end_of_password(text, secret);
    } else if (rest.starts_with(kCommandWord) && rest.find_first_of(" \t,\"'&") == kCommandWord.size()) {
      secret = lower.find_first_not_of(" \t,", at + kCommandWord.size());
      if (secret != std::string::npos) end = end_of_command(text, secret);
    } else if (rest.starts_with("setenv")) {
      secret = secret_in_setenv(lower, at);
      if (secret != std::string::npos) end = end_of_command(text, secret);
    } else if (rest.starts_with("://")) {
      const std::size_t user_ends = rest.substr(0, rest.find_first_of(" \t\n")).rfind('@');
      if (const std::size_t colon = rest.find(':', 3); user_ends != std::string::npos && colon < user_ends) {
        secret = at + colon + 1;
        end = at + user_ends;
      }
    }
    if (secret == std::string::npos) {
      result += text[at++];
    } else {
      result.append(text.substr(at, secret - at)).append(kStars);
      at = end;
    }
  }
  return result;
}

}  // namespace redogate::params
