// Which of a trail's changes DUMP TRAIL is asked for.
#pragma once

#include <set>

#include "common/params/scanner.h"
#include "common/trail/reader.h"

namespace redogate::admin {

// XID, CSN, FROM or TO, as DUMP TRAIL and UNDO take them. False if something else is next.
bool take_range_option(params::Scanner& in, CommitRange& range);

struct ChangeChoice {
  struct WantedValue {
    std::string column;               // Empty for any.
    std::optional<std::string> text;  // Nothing for NULL.
  };

  CommitRange range;
  TrailPosition start;
  std::vector<TablePattern> tables;
  std::set<std::string, std::less<>> operations;
  std::vector<std::string> key;  // In the key's order.
  std::vector<WantedValue> values;

  bool take_option(params::Scanner& in);  // False if something else is next.
  bool picks_within_transactions() const { return !tables.empty() || !operations.empty() || asks_for_values(); }
  bool asks_for_values() const { return !key.empty() || !values.empty(); }

  // Both are for the reader's latest event, whatever its transaction. The first throws Malformed.
  bool has(const Change& change) const;
  bool has(const ObjectChange& change) const;
  bool has_table(const TableDefinition& table) const;
  bool can_ask(const TableDefinition& table) const;  // It has a key of that length, and the columns.
};

}  // namespace redogate::admin
