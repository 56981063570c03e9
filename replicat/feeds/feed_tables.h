// Creates change tables and materialized view logs, and has them follow their source's columns.
#pragma once

#include "common/mapping/feed_rows.h"
#include "replicat/feeds/catalog.h"

namespace redogate::replicat {

// Which of its table's columns a log has at present.
struct LogLayout {
  static LogLayout parse(const std::string& text);
  std::string text() const;

  bool has_old_values = false;
  std::vector<std::string> key{};
  std::vector<std::string> columns{};  // With the key. None while no MAP fills the log.
};

// Before the table is bound. It may be in a transaction.
void prepare_feed_table(Target& target, const TableName& name, const TableName& source, const FeedRule& rule,
                        const FeedRows& rows, const Environment& environment);

// At a start: no reader of a feed that no MAP fills any more may take it for complete.
void check_feeds_are_filled(
    Target& target, const std::function<bool(const TableName& feed, const TableName& source, bool is_log)>& is_filled);

// After a change to the table that its log does not show, if it has a log.
void ask_for_complete_refresh(Target& target, const TableName& base);

std::vector<TableName> logged_tables(Target& target);  // By this replicat.
// The table, and the partitioned tables above it and the partitions below.
std::vector<TableName> tables_with_rows_of(Target& target, const TableName& table);

// The notes, each named for a replicat, of those that write to the table with no MVLOG.
std::string scope_of_unlogged_writers(Target& target, const TableName& table);
// In words, who may have changed the table without its log; empty if nobody.
std::string unlogged_writer_of(Target& target, const TableName& base);

}  // namespace redogate::replicat
