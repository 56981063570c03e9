#include "common/mapping/name_pattern.h"

#include <algorithm>

#include "common/base/text.h"

namespace redogate {
namespace {

std::size_t after_character(std::string_view text, std::size_t at) {
  for (++at; at < text.size() && continues_utf8_character(text[at]);) ++at;
  return at;
}

}  // namespace

bool is_reserved_schema(std::string_view schema) {
  return schema.starts_with("pg_") || schema == "information_schema" || schema == kOwnSchema;
}

NamePattern NamePattern::literal(std::string_view name) {
  std::string pattern;
  for (const char c : name) pattern.append(c == '*' || c == '?' || c == '\\' ? "\\" : "") += c;
  return NamePattern{pattern};
}

bool NamePattern::has(char wildcard) const {
  for (std::size_t at = 0; at < pattern_.size(); at += pattern_[at] == '\\' ? 2U : 1U) {
    if (pattern_[at] == wildcard) return true;
  }
  return false;
}

// Backtracks to the latest star only, so the time is at most the product of the two lengths.
bool NamePattern::matches(std::string_view name) const {
  std::size_t in_pattern = 0;
  std::size_t in_name = 0;
  std::size_t after_star = std::string::npos;
  std::size_t star_covers_until = 0;
  while (in_name < name.size()) {
    const char wanted = pattern_[in_pattern];  // NUL at the end.
    const std::size_t literal = wanted == '\\' ? in_pattern + 1 : in_pattern;
    if (wanted == '*') {
      after_star = ++in_pattern;
      star_covers_until = in_name;
    } else if (wanted == '?') {
      ++in_pattern;
      in_name = after_character(name, in_name);
    } else if (literal < pattern_.size() && pattern_[literal] == name[in_name]) {
      in_pattern = literal + 1;
      ++in_name;
    } else if (after_star != std::string::npos) {
      in_pattern = after_star;
      in_name = star_covers_until = after_character(name, star_covers_until);
    } else {
      return false;
    }
  }
  return pattern_.find_first_not_of('*', in_pattern) == std::string::npos;
}

std::string NamePattern::fill_in(std::string_view source) const {
  std::string name;
  for (std::size_t at = 0; at < pattern_.size(); ++at) {
    if (pattern_[at] == '*') {
      name += source;
    } else {
      name += pattern_[pattern_[at] == '\\' ? ++at : at];
    }
  }
  return name;
}

std::string NamePattern::text() const {
  const std::string sample = fill_in("x");
  return display_name(sample) == sample || has('?') ? pattern_ : enclose(pattern_, '"');
}

bool TablePattern::matches(const TableName& name) const {
  if (!table.matches(name.table) || !schema.matches(name.schema)) return false;
  return !is_reserved_schema(name.schema) || !has_wildcard();
}

TableName TablePattern::fill_in(const TableName& source) const {
  return {schema.empty() ? source.schema : schema.fill_in(source.schema), table.fill_in(source.table)};
}

std::string TablePattern::text() const { return schema.empty() ? table.text() : schema.text() + '.' + table.text(); }

bool funnels(const NamePattern& source, const NamePattern& target) {
  return source.has_wildcard() && !target.empty() && !target.has('*');
}

bool any_matches(const std::vector<TablePattern>& patterns, const TableName& name) {
  return std::ranges::any_of(patterns, [&](const TablePattern& pattern) { return pattern.matches(name); });
}

}  // namespace redogate
