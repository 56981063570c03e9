#include "replicat/feeds/feed_tables.h"

#include <fmt/core.h>

#include <iomanip>
#include <sstream>

#include "common/base/text.h"
#include "common/daemon/log.h"

namespace redogate::replicat {
namespace {

std::string marker_statement(const FeedCatalog& catalog, const TableName& log) {
  return fmt::format("INSERT INTO {} (dmltype$$, old_new$$) VALUES ('T', 'O');", catalog.quoted(log));
}

class FeedTable {
 public:
  FeedTable(Target& target, const TableName& name, const TableName& source, const FeedRule& rule, const FeedRows& rows)
      : catalog_{target},
        dialect_{*catalog_.dialects().tables},
        name_{catalog_.normal(name)},
        quoted_{catalog_.quoted(name_)},
        source_{source},
        rule_{rule},
        rows_{rows},
        columns_{rows.table().columns} {}

  void prepare(const Environment& environment) {
    if (name_.table.size() > FeedCatalog::kLongestName)
      throw feed_mistake("its name is longer than 63 bytes", "Map it to a shorter one.");
    catalog_.install();
    if (!rule_.is_log()) join_change_set(std::to_string(environment.system_id));
    const auto known = catalog_.ask(fmt::format("SELECT group_name, is_log, layout FROM {} WHERE {}",
                                                catalog_.own("feed_tables"), catalog_.is(name_)));
    const bool exists = catalog_.target().tables().has_table(name_);
    if (known.empty() ? exists : known[0][0] != catalog_.group() || (known[0][1] == "1") != rule_.is_log())
      throw feed_mistake("there is such a table, and this replicat did not make it for that", "Map to another name.");
    if (!known.empty() && !exists)
      throw feed_mistake("it was dropped, with changes that someone may need",
                         "Restore it, or start over with DELETE OBJECTS.");
    std::string statements = exists ? follow_columns() : creation();
    if (rule_.is_log() && (known.empty() || known[0][2] != layout().text())) {
      statements += fmt::format("UPDATE {} SET layout = {} WHERE {};", catalog_.own("feed_tables"),
                                literal(layout().text()), catalog_.is(name_));
      if (exists) statements += marker_statement(catalog_, name_);
    }
    if (!statements.empty()) catalog_.run_as_one(statements);
    if (!exists)
      log_info(Code::kTableCreated,
               fmt::format("created {} for the changes of {}", to_string(name_), to_string(source_)));
  }

 private:
  // Subscribers' marks mean nothing for another cluster's positions, nor for another replicat's.
  void join_change_set(const std::string& system_id) const {
    const CheckpointKey& key = catalog_.target().key();
    const std::string checkpoints = catalog_.quoted(catalog_.dialect().checkpoint_tables().checkpoints);
    const std::string sets = catalog_.own("change_sets");
    const auto set = catalog_.ask(
        fmt::format("SELECT trail_id, system_id, checkpoints FROM {} WHERE group_name = {}", sets, literal(key.group)));
    if (!set.empty() && set[0] == std::vector{key.trail_id, system_id, checkpoints}) return;
    if (!set.empty() &&
        (set[0][1] != system_id || (set[0][0] != key.trail_id && catalog_.mark_of_change_set() != Mark{})))
      throw feed_mistake("a replicat of this name has change tables there from another source or trail",
                         "Use another name, or run DELETE OBJECTS.");
    catalog_.run_as_one(
        fmt::format("DELETE FROM {0} WHERE group_name = {1}; INSERT INTO {0} VALUES ({1}, {2}, {3}, {4})", sets,
                    literal(key.group), literal(key.trail_id), literal(system_id), literal(checkpoints)));
  }

  std::string creation() const {
    std::vector<std::string> parts = dialect_.types_for(columns_);
    for (std::size_t place = 0; place < parts.size(); ++place)
      parts[place].insert(0, enclose(columns_[place].name, '"') + ' ');
    if (rule_.is_log()) {
      parts.insert(parts.begin(), dialect_.log_control_columns());
    } else {
      parts.emplace_back("PRIMARY KEY (timeline$, cscn$, rsid$, operation$)");
    }
    return fmt::format(
        "{} CREATE TABLE {} ({}); INSERT INTO {} (schema_name, table_name, group_name, is_log, source_schema, "
        "source_table) "
        "VALUES ({}, {}, {:d}, {}, {});",
        dialect_.schema_creation(name_.schema), quoted_, join(parts, ", "), catalog_.own("feed_tables"),
        catalog_.values(name_), literal(catalog_.group()), rule_.is_log(), literal(source_.schema),
        literal(source_.table));
  }

  std::string follow_columns() const {
    std::map<std::string, std::string> present = dialect_.types_in(name_);
    const std::vector<std::string> types = dialect_.types_for(columns_);
    std::string statements;
    for (std::size_t place = rows_.control_columns(); place < columns_.size(); ++place) {
      const std::string& column = columns_[place].name;
      const auto found = present.extract(dialect_.folded(column));
      if (!found) {
        statements += fmt::format("ALTER TABLE {} ADD {} {};", quoted_, enclose(column, '"'), types[place]);
        log_info(Code::kFeed, fmt::format("{} gets the column {}", to_string(name_), display_name(column)));
        continue;
      }
      const std::string type = dialect_.widened(found.mapped(), types[place], rule_.is_log());
      if (type != found.mapped()) {
        statements += dialect_.retyping(name_, column, type);
        log_warning(Code::kFeed, fmt::format("column {} of {} changes from {} to {}, to take the source's new type too",
                                             display_name(column), to_string(name_), found.mapped(), type));
      }
    }
    for (const auto& [column, type] : present) {
      if (!rule_.is_log() && !column.ends_with('$'))
        log_warning(Code::kFeed, fmt::format("column {} of {} is NULL for these changes of {}, which lack it",
                                             display_name(column), to_string(name_), to_string(rows_.table().name)));
    }
    return statements;
  }

  LogLayout layout() const {
    LogLayout layout{rule_.needs_old_values(), rows_.logged_key()};
    for (const ColumnDefinition& column : std::span{columns_}.subspan(rows_.control_columns()))
      layout.columns.push_back(column.name);
    std::ranges::sort(layout.columns);  // Partitions may have them in other orders.
    std::ranges::sort(layout.key);
    return layout;
  }

  FeedCatalog catalog_;
  const FeedTableDialect& dialect_;
  TableName name_;
  std::string quoted_;
  const TableName& source_;
  const FeedRule& rule_;
  const FeedRows& rows_;
  const std::vector<ColumnDefinition>& columns_;
};

}  // namespace

LogLayout LogLayout::parse(const std::string& text) {
  std::istringstream in{text};
  LogLayout layout;
  in >> layout.has_old_values;
  std::string kind;
  for (std::string name; in >> kind >> std::quoted(name);) {
    layout.columns.push_back(name);
    if (kind == "key") layout.key.push_back(name);
  }
  return layout;
}

std::string LogLayout::text() const {
  std::ostringstream out;
  out << has_old_values;
  for (const std::string& name : columns)
    out << (std::ranges::count(key, name) != 0 ? " key " : " column ") << std::quoted(name);
  return out.str();
}

void prepare_feed_table(Target& target, const TableName& name, const TableName& source, const FeedRule& rule,
                        const FeedRows& rows, const Environment& environment) {
  try {
    FeedTable{target, name, source, rule, rows}.prepare(environment);
  } catch (const Error& error) {
    if (error.code() != Code::kFeed) throw;
    throw feed_mistake(fmt::format("cannot keep {} for the changes of {}: {}", to_string(name),
                                   to_string(rows.table().name), error.what()));
  }
}

void check_feeds_are_filled(
    Target& target, const std::function<bool(const TableName& feed, const TableName& source, bool is_log)>& is_filled) {
  const FeedCatalog catalog{target};
  if (!catalog.exists()) return;
  for (const auto& row : catalog.ask(fmt::format(
           "SELECT schema_name, table_name, source_schema, source_table, is_log, min(name) FROM {} f "
           "LEFT JOIN {} USING (schema_name, table_name) LEFT JOIN {} s ON name = subscription AND is_active = 1 "
           "WHERE f.group_name = {} GROUP BY 1, 2, 3, 4, 5",
           catalog.own("feed_tables"), catalog.own("subscribed_tables"), catalog.own("subscriptions"),
           literal(catalog.group())))) {
    const TableName feed{row[0], row[1]};
    const bool is_log = row[4] == "1";
    if (is_filled(feed, {row[2], row[3]}, is_log)) continue;
    const std::string unfilled = fmt::format("no MAP fills {} any more", to_string(feed));
    if (!row[5].empty())
      throw feed_mistake(fmt::format("{}, so subscription {} would miss changes", unfilled, display_name(row[5])),
                         "Put the MAP back, or run DELETE SUBSCRIPTION.");
    if (is_log)
      catalog.run_as_one(
          fmt::format("UPDATE {} SET layout = '0' WHERE {}", catalog.own("feed_tables"), catalog.is(feed)));
    log_warning(Code::kFeed, unfilled + (is_log ? ", so each refresh of its views is a complete one"
                                                : ", so it lacks the changes from here on"));
  }
}

void ask_for_complete_refresh(Target& target, const TableName& base) {
  const FeedCatalog catalog{target};
  const TableName log = log_name_of(base);
  if (target.feeds() != nullptr && target.tables().has_table(log) && catalog.exists() &&
      !catalog.ask(fmt::format("SELECT 1 FROM {} WHERE {}", catalog.own("feed_tables"), catalog.is(log))).empty())
    catalog.run(marker_statement(catalog, log));
}

std::vector<TableName> logged_tables(Target& target) {
  const FeedCatalog catalog{target};
  std::vector<TableName> tables;
  if (!catalog.exists()) return tables;
  for (const auto& row :
       catalog.ask(fmt::format("SELECT schema_name, table_name FROM {} WHERE is_log = 1 AND group_name = {}",
                               catalog.own("feed_tables"), literal(catalog.group()))))
    tables.push_back({row[0], row[1].substr(log_name_of({}).table.size())});
  return tables;
}

std::vector<TableName> tables_with_rows_of(Target& target, const TableName& table) {
  const auto relation = target.inspector().relation(table);
  std::vector<TableName> tables = relation ? relation->same_rows : std::vector<TableName>{};
  tables.push_back(table);
  return tables;
}

std::string scope_of_unlogged_writers(Target& target, const TableName& table) {
  return "writers with no log of " + to_string(target.inspector().normal(table));
}

std::string unlogged_writer_of(Target& target, const TableName& base) {
  const FeedCatalog catalog{target};
  std::vector<std::string> scopes;
  std::vector<Inspector::OwnTables> books;
  catalog.with_session([&](SqlSession& /*session*/) {
    for (const TableName& table : tables_with_rows_of(target, base))
      scopes.push_back(literal(scope_of_unlogged_writers(target, table)));
    books = target.inspector().tables_of_others(base);
    books.push_back(target.inspector().own_tables());
  });
  for (const Inspector::OwnTables& book : books) {
    if (!book.is_readable) return fmt::format("a replicat whose notes in {} this role may not read", book.notes);
    const auto writers =
        catalog.ask(fmt::format("SELECT name FROM {} WHERE scope IN ({}) LIMIT 1", book.notes, join(scopes, ", ")));
    if (!writers.empty()) return "a MAP with no MVLOG in replicat " + writers[0][0].substr(0, writers[0][0].find(' '));
  }
  return "";
}

}  // namespace redogate::replicat
