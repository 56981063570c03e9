#include <fmt/core.h>

#include <algorithm>

#include "replicat/targets/sqlite/feed_dialects.h"

namespace redogate::replicat::sqlite {
namespace {

constexpr std::string_view kAddUpIntegers = "Add up integers, as in SUM(CAST(round(price * 100) AS INTEGER)).";

std::string has_inexact_sum(const ViewLayout& view) {
  return view.sums.empty() ? "false" : join(each(view.sums, "typeof(", ") <> 'integer'"), " OR ");
}

std::string log_rows(const ViewLayout& view, const SqlList& columns, const std::string& condition) {
  return fmt::format("(SELECT {} FROM {} WHERE {})", list_of(enclosed(columns)), view.log, condition);
}

class SqliteViews final : public ViewDialect {
 public:
  explicit SqliteViews(Target& target) : sql_{target} {}

  // A transaction that writes is alone in the file, and needs no other lock.
  void lock_log(const TableName& /*base*/) const override {}
  void unlock_log(const TableName& /*base*/) const override {}
  std::string begin_snapshot(const TableName& /*base*/) const override { return "BEGIN IMMEDIATE"; }

  // Only integers are added up, and no group has a collation.
  Extras extras_for(const ViewLayout& view, const SqlList& /*groups*/) const override {
    return {.scales = SqlList(view.summed.size())};
  }
  std::string sum_or_zero(const std::string& expression) const override {
    return fmt::format("coalesce(sum({}), 0)", expression);
  }
  std::string average(const std::string& sum, const std::string& count) const override {
    return fmt::format("CAST({} AS REAL) / {}", sum, count);
  }

  // SQLite's types come with the values, so the probe gets a row with a fraction wherever one can be. That also makes
  // it object to 'now'.
  void create_probe(const ViewLayout& view, const std::string& columns) const override {
    if (view.is_summary) refuse_collations(view);
    sql_.run(
        fmt::format("CREATE TEMP TABLE {0} AS SELECT {1} FROM main.{2} LIMIT 0; ALTER TABLE {0} ADD probe$ integer",
                    view.alias, columns, view.base));
    SqlList values;
    for (const auto& row :
         sql_.ask(fmt::format("SELECT type FROM pragma_table_info({}, 'temp')", literal(view.alias_name))))
      values.emplace_back(row[0] == "INT" ? "1" : "1.5");
    sql_.run(fmt::format("INSERT INTO {} VALUES ({})", view.alias, list_of(values)));
    for (const std::string& expression : view.summed) {
      if (gives_fraction(view, expression)) refuse_inexact_sums(kAddUpIntegers);
    }
  }

  // An index takes only expressions whose value depends on the row alone.
  void probe(const ViewLayout& view, const std::string& expression) const override {
    sql_.run(
        fmt::format("SELECT {1} FROM {0} LIMIT 0; CREATE INDEX redogate_probe ON {0} (probe$) WHERE ({1}) IS NULL; "
                    "DROP INDEX redogate_probe",
                    view.alias, expression));
  }

  void build(const ViewLayout& view, const std::string& /*grants*/) const override {
    sql_.run(fmt::format("CREATE TABLE {0} AS {1} LIMIT 0; CREATE VIEW {2} AS SELECT {3} FROM {0}", view.storage,
                         view.rows_from(view.base), view.view, list_of(view.shown)));
    fill(view);
    if (!sql_.ask(fmt::format("SELECT 1 FROM {} WHERE {} LIMIT 1", view.storage, has_inexact_sum(view))).empty())
      refuse_inexact_sums(kAddUpIntegers);
    if (!view.keys.empty())
      sql_.run(fmt::format("CREATE INDEX {} ON {} ({})", enclose("key$_" + view.name.table, '"'), view.storage,
                           list_of(view.keys)));
  }
  void fill(const ViewLayout& view) const override {
    sql_.run(fmt::format("INSERT INTO {} {}", view.storage, view.rows_from(view.base)));
  }
  std::string grants_on(const ViewLayout& /*view*/) const override { return ""; }

  FeedSql::Table types_of(const std::string& query) const override {
    sql_.run(fmt::format("CREATE TEMP TABLE redogate_shape AS {} LIMIT 0", query));
    FeedSql::Table types = sql_.ask("SELECT type FROM pragma_table_info('redogate_shape', 'temp')");
    sql_.run("DROP TABLE redogate_shape");
    return types;
  }

  void refresh_projection(const ViewLayout& view, const std::string& pending) const override {
    const std::string logged = log_rows(view, view.log_key, pending);
    sql_.run(
        fmt::format("DELETE FROM {0} WHERE ({1}) IN {2}; INSERT INTO {0} {3}", view.storage, list_of(view.keys), logged,
                    view.rows_from(view.base, fmt::format("({}) IN {}", list_of(enclosed(view.log_key)), logged))));
  }

  void refresh_summary(const ViewLayout& view, const std::string& pending) const override {
    const std::string changes = view.changes(log_rows(view, view.log_columns, pending + " AND old_new$$ = 'N'"),
                                             log_rows(view, view.log_columns, pending + " AND old_new$$ <> 'N'"));
    const std::string touched =
        view.keys.empty() ? "false" : fmt::format("({0}) IN (SELECT {0} FROM redogate_changes)", list_of(view.keys));
    sql_.run(fmt::format(
        "CREATE TEMP TABLE redogate_changes AS {0}; CREATE TEMP TABLE redogate_all AS SELECT * FROM redogate_changes "
        "UNION ALL SELECT * FROM {1} WHERE {2} UNION ALL SELECT * FROM {1} WHERE {3}; DELETE FROM {1} WHERE {2}; "
        "DELETE FROM {1} WHERE {3}",
        changes, view.storage, touched, view.takes_null_groups()));
    const FeedSql::Table doubts = sql_.ask(ViewLayout::inexact_sums(has_inexact_sum(view)));
    if (!doubts.empty()) throw feed_mistake(doubts[0][0]);
    sql_.run(view.put_back(each(view.others, "sum(", ")")) + "; DROP TABLE redogate_all; DROP TABLE redogate_changes");
  }

 private:
  void refuse_collations(const ViewLayout& view) const {
    const std::string naming_one =
        fmt::format("SELECT 1 FROM sqlite_schema WHERE name = {} AND sql || {} LIKE '%collate%'",
                    literal(view.base_name.table), literal(view.query));
    if (!sql_.ask(naming_one).empty())
      refuse_view("it or its table names a collation, which SQLite would not keep for the stored groups");
  }

  bool gives_fraction(const ViewLayout& view, const std::string& expression) const {
    try {
      return sql_.ask(fmt::format("SELECT 1 FROM {} WHERE typeof({}) IN ('integer', 'null')", view.alias, expression))
                 .size() != 1;
    } catch (const Error& error) {
      if (error.code() != Code::kFeed) throw;
      return false;  // probe() will fail too, and say why.
    }
  }

  FeedSql sql_;
};

}  // namespace

std::unique_ptr<ViewDialect> make_view_dialect(Target& target) { return std::make_unique<SqliteViews>(target); }

}  // namespace redogate::replicat::sqlite
