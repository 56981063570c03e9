// Table names with wildcards, as TABLE and MAP give them.
#pragma once

#include <string>
#include <vector>

#include "common/change/table_definition.h"

namespace redogate {

// One part of a name. `*` is any run of characters, `?` is one, and `\` makes the next character plain.
class NamePattern {
 public:
  NamePattern() = default;
  explicit NamePattern(std::string pattern) : pattern_{std::move(pattern)} {}

  static NamePattern literal(std::string_view name);

  bool empty() const { return pattern_.empty(); }
  bool has(char wildcard) const;
  bool has_wildcard() const { return has('*') || has('?'); }
  bool matches(std::string_view name) const;
  // As a target's name: each `*` stands for the whole of `source`.
  std::string fill_in(std::string_view source) const;
  std::string text() const;
  const std::string& pattern() const { return pattern_; }

 private:
  std::string pattern_;
};

struct TablePattern {
  NamePattern schema;  // A target may have none.
  NamePattern table;

  bool has_wildcard() const { return schema.has_wildcard() || table.has_wildcard(); }
  // A wildcard never matches a system schema or Redogate's own.
  bool matches(const TableName& name) const;
  // As a target. With no schema it keeps the source's.
  TableName fill_in(const TableName& source) const;
  std::string text() const;
};

// Whether several of the source's names become one.
bool funnels(const NamePattern& source, const NamePattern& target);

bool any_matches(const std::vector<TablePattern>& patterns, const TableName& name);

bool is_reserved_schema(std::string_view schema);  // The system's, or Redogate's own.

// Where Redogate keeps its own objects in a PostgreSQL database.
inline constexpr std::string_view kOwnSchema = "redogate";

}  // namespace redogate
