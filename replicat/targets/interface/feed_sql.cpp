#include "replicat/targets/interface/feed_sql.h"

#include <fmt/core.h>

namespace redogate::replicat {
namespace {

Error as_feed_error(const Refusal& refusal) {
  const auto has_class = [&](std::string_view prefix) { return refusal.sqlstate().starts_with(prefix); };
  if (is_exhaustion(refusal.sqlstate())) return {Code::kTargetExhausted, refusal.what(), ""};
  // A rollback by the server, a lack of resources, a lock timeout, a cancel, a server that is read-only for now.
  if (has_class("40") || has_class("53") || has_class("55P03") || has_class("57") || has_class("25006"))
    return {Code::kTargetBusy, refusal.what(), ""};
  if (has_class("2BP01"))
    return feed_mistake(refusal.what(), "Drop the objects that depend on it, try again, and then create them anew.");
  if (has_class("42501"))
    return feed_mistake(
        refusal.what(),
        "Grant that to the replicat's role. It needs CREATE on the schemas of its feeds, or on the database.");
  return feed_mistake(refusal.what());
}

}  // namespace

const std::array<FeedCatalogTable, 5> kFeedCatalogTables{{
    {"change_sets",
     "group_name text PRIMARY KEY, trail_id text NOT NULL, system_id text NOT NULL, checkpoints text NOT NULL",
     "says where each change set's position is"},
    {"feed_tables",
     "schema_name text, table_name text, group_name text NOT NULL, is_log integer NOT NULL, source_schema text NOT "
     "NULL, source_table text NOT NULL, layout text NOT NULL DEFAULT '', was_subscribed integer NOT NULL DEFAULT 0, "
     "purged_timeline bigint NOT NULL DEFAULT 0, purged_scn bigint NOT NULL DEFAULT 0, PRIMARY KEY (schema_name, "
     "table_name)",
     "lists the change tables and the logs"},
    {"subscriptions",
     "name text PRIMARY KEY, owner regrole, group_name text, is_active integer NOT NULL DEFAULT 0, low_timeline bigint "
     "NOT NULL DEFAULT 0, low_scn bigint NOT NULL DEFAULT 0, high_timeline bigint NOT NULL DEFAULT 0, high_scn bigint "
     "NOT NULL DEFAULT 0",
     "has each subscriber's window"},
    {"subscribed_tables",
     "subscription text, schema_name text, table_name text, view_name text NOT NULL UNIQUE, columns text NOT NULL, "
     "PRIMARY KEY (subscription, schema_name, table_name)",
     "lists each subscriber's tables and views"},
    {"mviews",
     "schema_name text, table_name text, group_name text NOT NULL, base_schema text NOT NULL, base_table text NOT "
     "NULL, query text NOT NULL, layout text NOT NULL, every_microseconds bigint NOT NULL, refreshed_microseconds "
     "bigint NOT NULL, PRIMARY KEY (schema_name, table_name)",
     "lists the materialized views"},
}};

Error feed_mistake(std::string_view cause, std::string_view next_step) { return {Code::kFeed, cause, next_step}; }

void refuse_view(std::string_view reason, std::string_view next_step) {
  throw feed_mistake(fmt::format("this view cannot be refreshed fast: {}", reason), next_step);
}

SqlSession& FeedSql::session() const {
  SqlSession* const session = target_.sql();
  if (session == nullptr) throw feed_mistake(target_.description() + " has no tables");
  return *session;
}

std::string FeedSql::values(const TableName& name) const {
  return literal(normal(name).schema) + ", " + literal(name.table);
}

std::string FeedSql::catalog_creation() const {
  std::string statements;
  for (const FeedCatalogTable& table : kFeedCatalogTables)
    statements += fmt::format("CREATE TABLE IF NOT EXISTS {} ({});", own(table.name), table.columns);
  return statements;
}

void FeedSql::with_session(const std::function<void(SqlSession&)>& work) const {
  try {
    work(session());
  } catch (const Refusal& refusal) {
    throw as_feed_error(refusal);
  } catch (const Error& error) {
    if (error.code() != Code::kSqlFailed) throw;
    throw feed_mistake(error.cause());
  }
}

void FeedSql::run(const std::string& statements) const {
  with_session([&](SqlSession& sql) { sql.execute(statements); });
}

Rows FeedSql::fetch(const std::string& statement) const {
  Rows rows;
  with_session([&](SqlSession& sql) { rows = sql.fetch(statement); });
  return rows;
}

FeedSql::Table FeedSql::ask(const std::string& statement) const {
  Table rows;
  with_session([&](SqlSession& sql) { rows = sql.query(statement); });
  return rows;
}

}  // namespace redogate::replicat
