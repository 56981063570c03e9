// A sum has the largest scale among its values, and an average's digits follow from that. So where scales may differ,
// the values of each scale are counted, in one number that can be added up: each scale has twelve digits of it. Where
// equal groups may look different, as 1.0 and 1.00 do, the hashes of their rows' texts are added up. That tells whether
// all rows look as the stored group does, and so whether one that does is still there.
#include <fmt/core.h>

#include <algorithm>

#include "replicat/targets/postgres/feed_dialects.h"
#include "replicat/targets/postgres/types.h"

namespace redogate::replicat {
namespace {

constexpr int kDigitsOfScale = 12;
constexpr int kLargestScale = 1000;  // It stands for all beyond.

std::string hash_of_text(const SqlList& values) {
  return fmt::format(R"(pg_catalog.hashtextextended(ROW({})::text COLLATE "C", 0)::numeric)", join(values, ", "));
}

// least() passes over NULL, which is the scale of NULL and of NaN.
std::string scale_counts(const std::string& expression) {
  return fmt::format("coalesce(sum(('1e' || {0} * least(scale({1}), {2}))::numeric) FILTER (WHERE scale({1}) >= 0), 0)",
                     kDigitsOfScale, expression, kLargestScale);
}

// Each sum is rounded to the largest scale that is left among its values.
SqlList rounded_totals(const ViewLayout& view) {
  SqlList totals = each(view.others, "sum(", ")");
  for (std::size_t index = 0; index < totals.size(); ++index) {
    if (const auto found = view.scales.find(view.others[index]); found != view.scales.end())
      totals[index] = fmt::format("round({}, (pg_catalog.length(sum({})::text) - 1) / {})", totals[index],
                                  found->second, kDigitsOfScale);
  }
  return totals;
}

// Row `left` equals row `right`, by operators that need not be in the search path.
std::string all_equal(const SqlList& left, const SqlList& operators, const SqlList& right) {
  SqlList terms;
  for (std::size_t index = 0; index < left.size(); ++index)
    terms.push_back(fmt::format("{} {} {}", left[index], operators.at(index), right.at(index)));
  return join(terms, " AND ");
}

class PostgresViews final : public ViewDialect {
 public:
  explicit PostgresViews(Target& target) : sql_{target} {}

  void lock_log(const TableName& base) const override { advise("lock", base); }
  void unlock_log(const TableName& base) const override { advise("unlock", base); }

  // The table is locked before the snapshot is taken, since a TRUNCATE spares no snapshot.
  std::string begin_snapshot(const TableName& base) const override {
    std::string statements = "BEGIN ISOLATION LEVEL REPEATABLE READ; ";
    if (sql_.target().tables().has_table(base))
      statements += "LOCK TABLE " + sql_.quoted(base) + " IN ACCESS SHARE MODE; ";
    return statements + "SET LOCAL synchronous_commit = local";
  }

  Extras extras_for(const ViewLayout& view, const SqlList& groups) const override {
    if (groups.empty() && view.summed.empty()) return {};
    SqlList list;
    for (const SqlList* some : {&groups, &view.summed}) {
      for (const std::string& expression : *some) list.push_back(fmt::format("{} AS c{}", expression, list.size()));
    }
    sql_.run(fmt::format("CREATE TEMP TABLE redogate_traits AS SELECT {} FROM {} AS {} LIMIT 0", list_of(list),
                         view.base, view.alias));
    // For each: whether its values may differ in scale, and whether equal ones look the same.
    const FeedSql::Table traits = sql_.ask(fmt::format(
        "SELECT typname = 'numeric' AND modifier < 0, "
        "(typtype = 'e' OR typname IN ('numeric', 'bpchar') AND modifier >= 0 "
        "OR typname IN ('bool', 'int2', 'int4', 'int8', 'oid', 'text', 'varchar', 'name', 'char', 'bytea', 'uuid', "
        "'date', 'time', 'timestamp', 'timestamptz')) AND collisdeterministic IS NOT FALSE "
        "FROM pg_catalog.pg_attribute LEFT JOIN pg_catalog.pg_collation c ON c.oid = attcollation, LATERAL {} base "
        "JOIN pg_catalog.pg_type t ON t.oid = base.oid "
        "WHERE attrelid = 'pg_temp.redogate_traits'::regclass AND attnum > 0 ORDER BY attnum",
        base_type_query("atttypid", "atttypmod")));
    sql_.run("DROP TABLE pg_temp.redogate_traits");
    Extras extras;
    for (std::size_t index = 0; index < groups.size(); ++index) {
      if (traits.at(index)[1] != "t") extras.spellings = fmt::format("sum({})", hash_of_text(groups));
    }
    for (std::size_t index = 0; index < view.summed.size(); ++index)
      extras.scales.push_back(traits.at(groups.size() + index)[0] == "t" ? scale_counts(view.summed[index]) : "");
    return extras;
  }
  std::string sum_or_zero(const std::string& expression) const override {
    return fmt::format("coalesce(sum({}), '0')", expression);
  }
  std::string average(const std::string& sum, const std::string& count) const override {
    return fmt::format("CAST({} AS numeric) / {}", sum, count);
  }

  void create_probe(const ViewLayout& view, const std::string& columns) const override {
    sql_.run(fmt::format("CREATE TEMP TABLE {0} AS SELECT {1} FROM {2} LIMIT 0; ALTER TABLE {0} ADD probe$ integer",
                         view.alias, columns, view.base));
  }

  // An index takes only expressions whose value depends on the row alone.
  void probe(const ViewLayout& view, const std::string& expression) const override {
    sql_.run(
        fmt::format("SELECT {1} FROM {0} LIMIT 0; CREATE INDEX redogate_probe ON {0} (probe$) WHERE ({1}) IS NULL; "
                    "DROP INDEX redogate_probe",
                    view.alias, expression));
  }

  // Pages are left some room, so that a changed row stays in its own and no index is touched.
  void build(const ViewLayout& view, const std::string& grants) const override {
    sql_.run(fmt::format(
        "CREATE TABLE {0} WITH (fillfactor = 90) AS {1} LIMIT 0; CREATE VIEW {2} AS SELECT {3} FROM {0}; {4}",
        view.storage, view.rows_from(view.base), view.view, list_of(view.shown), grants));
    const std::string inexact = fmt::format(
        "SELECT 1 FROM pg_catalog.pg_attribute WHERE attrelid = {}::regclass AND attname LIKE 'sum$%' AND "
        "atttypid NOT IN ('int8'::regtype, 'numeric'::regtype)",
        literal(view.storage));
    if (!view.sums.empty() && !sql_.ask(inexact).empty()) refuse_inexact_sums("Cast them to numeric.");
    fill(view);
    if (!view.keys.empty())
      sql_.run(fmt::format("CREATE INDEX ON {0} ({1}); ANALYZE {0}", view.storage, list_of(view.keys)));
  }

  // The session's own settings are for finding single rows.
  void fill(const ViewLayout& view) const override {
    sql_.run("SET LOCAL enable_seqscan = on; SET LOCAL enable_hashjoin = on; SET LOCAL work_mem = '64MB'");
    sql_.run(fmt::format("INSERT INTO {} {}", view.storage, view.rows_from(view.base)));
  }

  std::string grants_on(const ViewLayout& view) const override {
    return sql_.ask(fmt::format("SELECT redogate.grants_on({})", literal(view.view)))[0][0];
  }

  FeedSql::Table types_of(const std::string& query) const override {
    sql_.run(fmt::format("CREATE TEMP TABLE redogate_shape AS {} LIMIT 0", query));
    FeedSql::Table types = sql_.ask(
        "SELECT atttypid, atttypmod, attcollation FROM pg_catalog.pg_attribute "
        "WHERE attrelid = 'pg_temp.redogate_shape'::regclass ORDER BY attnum");
    sql_.run("DROP TABLE redogate_shape");
    return types;
  }

  // Old and new rows are paired by key and number, since the target may let a key repeat. Sorted keys are found sooner
  // than hashed ones.
  void refresh_projection(const ViewLayout& view, const std::string& pending) const override {
    const std::string logged = log_rows(view, view.log_key, pending);
    const SqlList log_key = enclosed(view.log_key);
    const SqlList operators = equality_operators(view);
    const auto is_logged = [&](const SqlList& key) {
      return "EXISTS (SELECT FROM redogate_keys WHERE " + all_equal(key, operators, each(log_key, "redogate_keys.")) +
             ')';
    };
    sql_.run(fmt::format(
        "SET LOCAL enable_mergejoin = on; SET LOCAL enable_hashagg = off; SET LOCAL work_mem = '64MB'; "
        "WITH redogate_keys AS MATERIALIZED (SELECT DISTINCT * FROM {logged} l ORDER BY {log_key}), "
        "was AS (SELECT ctid AS place$, {keys}, row_number() OVER (PARTITION BY {keys}) AS n$ FROM {storage} s "
        "WHERE {was_logged}), "
        "now AS (SELECT *, row_number() OVER (PARTITION BY {keys}) AS n$ FROM ({fresh}) f), "
        "pair AS (SELECT place$, now.* FROM was FULL JOIN now ON {same_key} AND was.n$ = now.n$), "
        "changed AS (UPDATE {storage} s SET ({all}) = ROW({paired}) FROM pair "
        "WHERE s.ctid = place$ AND n$ IS NOT NULL), "
        "gone AS (DELETE FROM {storage} s USING pair WHERE s.ctid = place$ AND n$ IS NULL) "
        "INSERT INTO {storage} SELECT {all} FROM pair WHERE place$ IS NULL",
        fmt::arg("logged", logged), fmt::arg("log_key", list_of(log_key)), fmt::arg("keys", list_of(view.keys)),
        fmt::arg("storage", view.storage),
        fmt::arg("fresh", view.rows_from(view.base, is_logged(each(log_key, view.alias + '.')))),
        fmt::arg("was_logged", is_logged(each(view.keys, "s."))),
        fmt::arg("same_key", all_equal(each(view.keys, "was."), operators, each(view.keys, "now."))),
        fmt::arg("all", list_of(view.keys, view.others)),
        fmt::arg("paired", list_of(each(view.keys, "pair."), each(view.others, "pair.")))));
  }

  void refresh_summary(const ViewLayout& view, const std::string& pending) const override {
    const std::string changes = view.changes(log_rows(view, view.log_columns, pending + " AND old_new$$ = 'N'"),
                                             log_rows(view, view.log_columns, pending + " AND old_new$$ <> 'N'"));
    std::string touched = "false";
    if (!view.keys.empty())
      touched = fmt::format("EXISTS (SELECT FROM redogate_changes c WHERE {})",
                            all_equal(each(view.keys, "s."), equality_operators(view), each(view.keys, "c.")));
    std::string doubt = "false";
    for (const std::string& sum : view.sums)
      doubt += fmt::format(" OR {}::text IN ('NaN', 'Infinity', '-Infinity')", sum);
    for (const auto& [sum, counts] : view.scales) doubt += fmt::format(" OR scale({}) >= {}", sum, kLargestScale);
    const std::string misspelt = fmt::format(
        "SELECT 'the equal values of a group look different' FROM put "
        "WHERE {} AND EXISTS (SELECT FROM redogate_changes WHERE rows$ < 0) LIMIT 1",
        view.counts_spellings ? "spelling$ <> rows$ * " + hash_of_text(view.keys) : "false");
    const FeedSql::Table doubts =
        sql_.ask(fmt::format("SET LOCAL enable_sort = off; WITH redogate_changes AS MATERIALIZED ({0}), "
                             "taken AS (DELETE FROM {1} s WHERE {2} RETURNING *), "
                             "also AS (DELETE FROM {1} WHERE {3} RETURNING *), "
                             "redogate_all AS (TABLE redogate_changes UNION ALL TABLE taken UNION ALL TABLE also), "
                             "put AS ({4} RETURNING *) ({5}) UNION ALL ({6})",
                             changes, view.storage, touched, view.takes_null_groups(),
                             view.put_back(rounded_totals(view)), ViewLayout::inexact_sums(doubt), misspelt));
    if (!doubts.empty()) throw feed_mistake(doubts[0][0]);
  }

 private:
  void advise(const char* action, const TableName& base) const {
    sql_.run(
        fmt::format("SELECT pg_catalog.pg_advisory_{}(pg_catalog.hashtext('redogate.mviews'), pg_catalog.hashtext({}))",
                    action, literal(to_string(base))));
  }

  SqlList equality_operators(const ViewLayout& view) const {
    SqlList operators;
    for (const auto& row : sql_.ask(fmt::format(
             "SELECT {} FROM pg_catalog.pg_attribute, LATERAL {} base "
             "WHERE attrelid = {}::regclass AND attname LIKE 'key$%' ORDER BY attnum",
             operator_query("base.oid", Comparison::kEqual), base_type_query("atttypid", "-1"), literal(view.storage))))
      operators.push_back(row[0]);
    if (operators.size() != view.keys.size()) throw feed_mistake("its table of rows was altered");
    return operators;
  }

  // With the types and collations that the base table has.
  std::string log_rows(const ViewLayout& view, const SqlList& columns, const std::string& condition) const {
    SqlList list = enclosed(columns);
    for (std::size_t index = 0; index < list.size(); ++index) {
      for (const auto& row :
           sql_.ask(fmt::format("SELECT pg_catalog.format_type(atttypid, atttypmod), "
                                "' COLLATE ' || nullif(attcollation, 0)::regcollation "
                                "FROM pg_catalog.pg_attribute WHERE attrelid = {}::regclass AND attname = {}",
                                literal(view.base), literal(columns[index]))))
        list[index] = fmt::format("CAST({0} AS {1}){2} AS {0}", list[index], row[0], row[1]);
    }
    return fmt::format("(SELECT {} FROM {} WHERE {})", list_of(list), view.log, condition);
  }

  FeedSql sql_;
};

}  // namespace

std::unique_ptr<ViewDialect> make_view_dialect(Target& target) { return std::make_unique<PostgresViews>(target); }

}  // namespace redogate::replicat
