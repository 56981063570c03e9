#include "replicat/feeds/catalog.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "replicat/feeds/postgres_functions.h"

namespace redogate::replicat {
namespace {

template <typename Work>
auto as_feed_error(Work work) {
  try {
    return work();
  } catch (const Refusal& refusal) {
    const auto has_class = [&](std::string_view prefix) { return refusal.sqlstate().starts_with(prefix); };
    const bool may_pass =
        has_class("40") || has_class("53") || has_class("55P03") || has_class("57") || has_class("25006");
    throw Error{
        may_pass ? Code::kTargetBusy : Code::kFeed, refusal.what(),
        has_class("2BP01") ? "Drop the objects that depend on it, try again, and then create them anew."
        : has_class("42501")
            ? "Grant that to the replicat's role. It needs CREATE on the schemas of its feeds, or on the database."
            : ""};
  } catch (const Error& error) {
    if (error.code() != Code::kSqlFailed) throw;
    throw feed_mistake(error.cause());
  }
}

}  // namespace

const std::array<FeedCatalog::OwnTable, 5> FeedCatalog::kTables{{
    {"change_sets",
     "group_name text PRIMARY KEY, trail_id text NOT NULL, system_id text NOT NULL, checkpoints text NOT NULL",
     "says where each change set's position is"},
    {"feed_tables",
     "schema_name text, table_name text, group_name text NOT NULL, is_log integer NOT NULL, "
     "source_schema text NOT NULL, source_table text NOT NULL, "
     "layout text NOT NULL DEFAULT '', was_subscribed integer NOT NULL DEFAULT 0, purged_timeline bigint NOT NULL "
     "DEFAULT 0, "
     "purged_scn bigint NOT NULL DEFAULT 0, PRIMARY KEY (schema_name, table_name)",
     "lists the change tables and the logs"},
    {"subscriptions",
     "name text PRIMARY KEY, owner regrole, group_name text, is_active integer NOT NULL DEFAULT 0, "
     "low_timeline bigint NOT NULL DEFAULT 0, low_scn bigint NOT NULL DEFAULT 0, "
     "high_timeline bigint NOT NULL DEFAULT 0, high_scn bigint NOT NULL DEFAULT 0",
     "has each subscriber's window"},
    {"subscribed_tables",
     "subscription text, schema_name text, table_name text, view_name text NOT NULL UNIQUE, columns text NOT NULL, "
     "PRIMARY KEY (subscription, schema_name, table_name)",
     "lists each subscriber's tables and views"},
    {"mviews",
     "schema_name text, table_name text, group_name text NOT NULL, base_schema text NOT NULL, base_table text NOT "
     "NULL, "
     "query text NOT NULL, layout text NOT NULL, every_microseconds bigint NOT NULL, refreshed_microseconds bigint NOT "
     "NULL, "
     "PRIMARY KEY (schema_name, table_name)",
     "lists the materialized views"},
}};

TableName log_name_of(const TableName& base) { return {base.schema, "mlog$_" + base.table}; }
Error feed_mistake(std::string_view cause, std::string_view next_step) { return {Code::kFeed, cause, next_step}; }

TableName FeedCatalog::own_name(std::string_view name) const {
  return in_postgres_ ? TableName{"redogate", std::string{name}} : TableName{"", "redogate_" + std::string{name}};
}

TableName FeedCatalog::normal(TableName name) const {
  name.schema = !in_postgres_ ? "" : name.schema.empty() ? "public" : name.schema;
  return name;
}

std::string FeedCatalog::quoted(const TableName& name) const {
  return (in_postgres_ ? enclose(name.schema, '"') + '.' : "") + enclose(name.table, '"');
}

std::string FeedCatalog::values(const TableName& name) const {
  return literal(normal(name).schema) + ", " + literal(name.table);
}

std::string FeedCatalog::microseconds(std::string_view time) const {
  return in_postgres_
             ? fmt::format("(extract(epoch FROM {}) * 1000000)::bigint", time)
             : fmt::format(
                   "unixepoch(substr({0}, 1, 19)) * 1000000 + CAST(CAST(substr({0}, 20) AS REAL) * 1000000 AS INTEGER)",
                   time);
}

void FeedCatalog::install() const {
  if (exists()) return;
  std::string statements;
  if (in_postgres_) {
    statements = "SELECT pg_catalog.pg_advisory_xact_lock(pg_catalog.hashtext('redogate.checkpoint'));";
    if (target_.tables().look_for({"redogate", ""}) == Presence::kMissing)
      statements += "CREATE SCHEMA IF NOT EXISTS redogate;";
  }
  for (const OwnTable& table : kTables)
    statements += fmt::format("CREATE TABLE IF NOT EXISTS {} ({});", own(table.name), table.columns);
  run_as_one(in_postgres_ ? statements + postgres_functions() : statements);
}

void FeedCatalog::run(const std::string& statements) const {
  as_feed_error([&] { target_.expect_sql().execute(statements); });
}

void FeedCatalog::run_as_one(const std::string& statements) const {
  run(in_postgres_ ? statements : "SAVEPOINT feed; " + statements + "; RELEASE feed");
}

Rows FeedCatalog::fetch(const std::string& statement) const {
  return as_feed_error([&] { return target_.expect_sql().fetch(statement); });
}

FeedCatalog::Table FeedCatalog::ask(const std::string& statement) const {
  return as_feed_error([&] { return target_.expect_sql().query(statement); });
}

void FeedCatalog::transact(const std::function<void()>& work, const std::string& postgres_beginning) const {
  try {
    run(in_postgres_ ? postgres_beginning + "; SET LOCAL synchronous_commit = local" : "BEGIN IMMEDIATE");
    work();
    run("COMMIT");
  } catch (const Error& error) {
    if (error.code() != Code::kConnectionLost) target_.roll_back();
    throw;
  }
}

Mark FeedCatalog::mark_of_change_set() const {
  const Table set =
      ask(fmt::format("SELECT trail_id FROM {} WHERE group_name = {}", own("change_sets"), literal(group())));
  if (set.empty()) return {};
  const CheckpointKey& key = target_.key();
  const Table row =
      ask(fmt::format("SELECT timeline, lsn FROM {} WHERE group_name = {} AND trail_id = {}",
                      in_postgres_ ? quoted(key.table) : own("checkpoint"), literal(group()), literal(set[0][0])));
  return row.empty() ? Mark{}
                     : Mark{std::stoll(row[0][0]), static_cast<std::int64_t>(parse_lsn(row[0][1]).value().value)};
}

}  // namespace redogate::replicat
