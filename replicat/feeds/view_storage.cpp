#include "replicat/feeds/view_storage.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "replicat/targets/postgres/types.h"

namespace redogate::replicat {
namespace {

using Kind = ViewQuery::Item::Kind;
using Names = std::vector<std::string>;

constexpr int kDigitsOfScale = 12;
constexpr int kLargestScale = 1000;  // It stands for all beyond.

std::string largest_scale(const std::string& counts) {
  return fmt::format("(pg_catalog.length({}::text) - 1) / {}", counts, kDigitsOfScale);
}

std::string hash_of_text(const Names& values) {
  return fmt::format(R"(pg_catalog.hashtextextended(ROW({})::text COLLATE "C", 0)::numeric)", join(values, ", "));
}

// Row `left` equals row `right`, by operators that need not be in the search path.
std::string all_equal(const Names& left, const Names& operators, const Names& right) {
  Names terms;
  for (std::size_t index = 0; index < left.size(); ++index)
    terms.push_back(fmt::format("{} {} {}", left[index], operators.at(index), right.at(index)));
  return join(terms, " AND ");
}

Names each(Names names, std::string_view before, std::string_view after = "") {
  for (std::string& name : names) name = fmt::format("{}{}{}", before, name, after);
  return names;
}

std::string list_of(Names first, const Names& second = {}) {
  first.insert(first.end(), second.begin(), second.end());
  return join(first, ", ");
}

Names enclosed(Names names) {
  for (std::string& name : names) name = enclose(name, '"');
  return names;
}

[[noreturn]] void refuse_inexact_sums(bool in_postgres) {
  refuse_view(
      "it adds up values that are not exact numbers, so its sums would drift",
      in_postgres ? "Cast them to numeric." : "Add up integers, as in SUM(CAST(round(price * 100) AS INTEGER)).");
}

}  // namespace

ViewStorage::ViewStorage(const FeedCatalog& catalog, TableName view, ViewQuery query, LogLayout log)
    : catalog_{catalog},
      view_{std::move(view)},
      query_{std::move(query)},
      log_{std::move(log)},
      storage_{catalog.quoted(name_of(view_))},
      base_{catalog.quoted(query_.table)} {
  const auto store = [&](Names& kind, const std::string& name, const std::string& expression) {
    if (std::ranges::count(kind, name) != 0) return;
    kind.push_back(name);
    computed_.push_back(fmt::format("{} AS {}", expression, name));
  };
  for (const std::string& key : query_.is_summary ? query_.groups : enclosed(log_.key))
    store(keys_, fmt::format("key${}", keys_.size() + 1), key);
  if (query_.is_summary) store(others_, "rows$", "count(*)");
  Names expressions = query_.groups;
  for (const ViewQuery::Item& item : query_.items) {
    if (item.kind == Kind::kSum || item.kind == Kind::kAverage) expressions.push_back(item.expression);
  }
  const std::vector<Traits> traits = ask_traits(expressions);
  if (std::ranges::any_of(std::span{traits}.first(query_.groups.size()), &Traits::spelling_varies)) {
    store(others_, "spelling$", fmt::format("sum({})", hash_of_text(query_.groups)));
    spelling_ = hash_of_text(keys_);
  }
  for (const ViewQuery::Item& item : query_.items) {
    const auto is_alike = [&](const auto& other) {
      return other.kind != Kind::kValue && other.expression == item.expression;
    };
    const auto number =
        std::ranges::find_if(query_.items, is_alike) - query_.items.begin() + 1;  // SUM and AVG share theirs.
    const std::string count = fmt::format("count${}", number);
    const std::string sum = fmt::format("sum${}", number);
    std::string shown = item.kind == Kind::kCount ? count : fmt::format("value${}", shown_.size() + 1);
    if (!query_.is_summary) {
      store(others_, shown, item.expression);
    } else if (item.kind == Kind::kValue) {
      shown = keys_[item.group];
    } else if (item.kind == Kind::kCount && item.expression == "1") {
      shown = "rows$";
    } else {
      store(others_, count, fmt::format("count({})", item.expression));
    }
    if (item.kind == Kind::kSum || item.kind == Kind::kAverage) {
      store(others_, sum, fmt::format("coalesce(sum({}), {})", item.expression, catalog.in_postgres() ? "'0'" : "0"));
      if (traits[query_.groups.size() + sums_.size()].scale_varies) {
        // least() passes over NULL, which is the scale of NULL and of NaN.
        store(others_, scales_[sum] = fmt::format("scales${}", number),
              fmt::format(
                  "coalesce(sum(('1e' || {0} * least(scale({1}), {2}))::numeric) FILTER (WHERE scale({1}) >= 0), 0)",
                  kDigitsOfScale, item.expression, kLargestScale));
      }
      sums_.push_back(sum);
      shown = fmt::format("CASE WHEN {} > 0 THEN {} END", count,
                          item.kind == Kind::kSum ? sum
                                                  : fmt::format("CAST({} AS {}) / {}", sum,
                                                                catalog.in_postgres() ? "numeric" : "REAL", count));
    }
    shown_.push_back(shown + " AS " + enclose(item.name, '"'));
  }
}

std::vector<ViewStorage::Traits> ViewStorage::ask_traits(const Names& expressions) const {
  if (!catalog_.in_postgres() || expressions.empty()) return std::vector<Traits>(expressions.size());
  Names list;
  for (const std::string& expression : expressions) list.push_back(fmt::format("{} AS c{}", expression, list.size()));
  catalog_.run(fmt::format("CREATE TEMP TABLE redogate_traits AS SELECT {} FROM {} AS {} LIMIT 0", list_of(list), base_,
                           query_.alias));
  std::vector<Traits> traits;
  for (const auto& row : catalog_.ask(fmt::format(
           "SELECT typname = 'numeric' AND modifier < 0, (typtype = 'e' OR typname IN ('numeric', 'bpchar') AND "
           "modifier >= 0 "
           "OR typname IN ('bool', 'int2', 'int4', 'int8', 'oid', 'text', 'varchar', 'name', 'char', 'bytea', 'uuid', "
           "'date', "
           "'time', 'timestamp', 'timestamptz')) AND collisdeterministic IS NOT FALSE "
           "FROM pg_catalog.pg_attribute LEFT JOIN pg_catalog.pg_collation c ON c.oid = attcollation, LATERAL {} base "
           "JOIN pg_catalog.pg_type t ON t.oid = base.oid "
           "WHERE attrelid = 'pg_temp.redogate_traits'::regclass AND attnum > 0 ORDER BY attnum",
           base_type_query("atttypid", "atttypmod"))))
    traits.push_back({row[0] == "t", row[1] != "t"});
  catalog_.run("DROP TABLE pg_temp.redogate_traits");
  return traits;
}

Names ViewStorage::equality_operators() const {
  Names operators;
  for (const auto& row : catalog_.ask(fmt::format("SELECT {} FROM pg_catalog.pg_attribute, LATERAL {} base WHERE "
                                                  "attrelid = {}::regclass AND attname LIKE 'key$%' "
                                                  "ORDER BY attnum",
                                                  operator_query("base.oid", Comparison::kEqual),
                                                  base_type_query("atttypid", "-1"), literal(storage_))))
    operators.push_back(row[0]);
  if (operators.size() != keys_.size()) throw feed_mistake("its table of rows was altered");
  return operators;
}

std::string ViewStorage::rows_from(const std::string& from, const std::string& also) const {
  Names numbers;
  while (query_.is_summary && numbers.size() < keys_.size()) numbers.push_back(std::to_string(numbers.size() + 1));
  return fmt::format("SELECT {} FROM {} AS {} WHERE ({}) AND {}{}", list_of(computed_), from, query_.alias,
                     query_.condition, also, numbers.empty() ? "" : " GROUP BY " + list_of(numbers));
}

// The database judges: an index takes only expressions whose value depends on the row alone.
void ViewStorage::check_expressions() const {
  const std::string& table = query_.alias;
  catalog_.run(fmt::format("CREATE TEMP TABLE {} AS SELECT {} FROM {}{} LIMIT 0", table,
                           query_.is_summary ? list_of(enclosed(log_.columns)) : "*",
                           catalog_.in_postgres() ? "" : "main.", base_));
  catalog_.run(fmt::format("ALTER TABLE {} ADD probe$ integer", table));
  if (!catalog_.in_postgres()) check_sqlite_sums_integers();
  Names expressions = query_.groups;
  for (const ViewQuery::Item& item : query_.items) expressions.push_back(item.expression);
  expressions.push_back(query_.condition);
  for (const std::string& expression : expressions) {
    try {
      catalog_.run(
          fmt::format("SELECT {1} FROM {0} LIMIT 0; CREATE INDEX redogate_probe ON {0} (probe$) WHERE ({1}) IS NULL; "
                      "DROP INDEX redogate_probe",
                      table, expression));
    } catch (const Error& error) {
      if (error.code() != Code::kFeed) throw;
      refuse_view(fmt::format("{} does not depend on {} alone; the database says: {}", expression,
                              query_.is_summary ? "the log's columns" : "one row", error.cause()),
                  query_.is_summary ? "MVLOG must list every column that a summary reads." : "");
    }
  }
  catalog_.run("DROP TABLE " + table);
}

// SQLite's types come with the values, so the probe gets a row with a fraction wherever one can be. That also makes it
// object to 'now'.
void ViewStorage::check_sqlite_sums_integers() const {
  Names values;
  for (const auto& row :
       catalog_.ask(fmt::format("SELECT type FROM pragma_table_info({}, 'temp')", literal(query_.alias_name))))
    values.emplace_back(row[0] == "INT" ? "1" : "1.5");
  catalog_.run(fmt::format("INSERT INTO {} VALUES ({})", query_.alias, list_of(values)));
  for (const ViewQuery::Item& item : query_.items) {
    if (item.kind != Kind::kSum && item.kind != Kind::kAverage) continue;
    try {
      if (catalog_
              .ask(fmt::format("SELECT 1 FROM {} WHERE typeof({}) IN ('integer', 'null')", query_.alias,
                               item.expression))
              .size() == 1)
        continue;
    } catch (const Error& error) {
      if (error.code() != Code::kFeed) throw;
      continue;  // The caller finds out why.
    }
    refuse_inexact_sums(false);
  }
}

std::string ViewStorage::inexact_sum() const {
  return join(catalog_.in_postgres() ? each(sums_, "", "::text IN ('NaN', 'Infinity', '-Infinity')")
                                     : each(sums_, "typeof(", ") <> 'integer'"),
              " OR ");
}

void ViewStorage::check_sums_are_exact() const {
  const std::string inexact =
      !catalog_.in_postgres()
          ? fmt::format("SELECT 1 FROM {} WHERE {} LIMIT 1", storage_, inexact_sum())
          : fmt::format(
                "SELECT 1 FROM pg_catalog.pg_attribute WHERE attrelid = {}::regclass AND attname LIKE 'sum$%' AND "
                "atttypid NOT IN ('int8'::regtype, 'numeric'::regtype)",
                literal(storage_));
  if (!sums_.empty() && !catalog_.ask(inexact).empty()) refuse_inexact_sums(catalog_.in_postgres());
}

void ViewStorage::create() const {
  if (query_.is_summary ? !log_.has_old_values : log_.key.empty()) {
    refuse_view(query_.is_summary ? "a summary needs old values, and the log has only the key"
                                  : "a projection needs a key, and its table has none",
                query_.is_summary ? "List the columns that it reads, as in MVLOG (region, amount)." : "");
  }
  if (query_.is_summary && !catalog_.in_postgres() &&
      !catalog_
           .ask(fmt::format("SELECT 1 FROM sqlite_schema WHERE name = {} AND sql || {} LIKE '%collate%'",
                            literal(query_.table.table), literal(query_.text(""))))
           .empty())
    refuse_view("it or its table names a collation, which SQLite would not keep for the stored groups");
  check_expressions();
  build("");
}

// Pages are left some room, so that a changed row stays in its own and no index is touched.
void ViewStorage::build(const std::string& grants) const {
  catalog_.run(fmt::format("CREATE TABLE {0} {4} AS {1} LIMIT 0; CREATE VIEW {2} AS SELECT {3} FROM {0}; {5}", storage_,
                           rows_from(base_), catalog_.quoted(view_), list_of(shown_),
                           catalog_.in_postgres() ? "WITH (fillfactor = 90)" : "", grants));
  if (catalog_.in_postgres()) check_sums_are_exact();
  fill();
  check_sums_are_exact();
  if (keys_.empty()) return;
  catalog_.run(catalog_.in_postgres() ? fmt::format("CREATE INDEX ON {0} ({1}); ANALYZE {0}", storage_, list_of(keys_))
                                      : fmt::format("CREATE INDEX {} ON {} ({})", enclose("key$_" + view_.table, '"'),
                                                    storage_, list_of(keys_)));
}

void ViewStorage::fill() const {
  // The session's own settings are for finding single rows.
  if (catalog_.in_postgres())
    catalog_.run("SET LOCAL enable_seqscan = on; SET LOCAL enable_hashjoin = on; SET LOCAL work_mem = '64MB'");
  catalog_.run(fmt::format("INSERT INTO {} {}", storage_, rows_from(base_)));
}

bool ViewStorage::has_types_of_query() const {
  const auto types_of = [&](const std::string& query) {
    catalog_.run(fmt::format("CREATE TEMP TABLE redogate_shape AS {} LIMIT 0", query));
    const auto types = catalog_.ask(catalog_.in_postgres()
                                        ? "SELECT atttypid, atttypmod, attcollation FROM pg_catalog.pg_attribute WHERE "
                                          "attrelid = 'pg_temp.redogate_shape'::regclass ORDER BY attnum"
                                        : "SELECT type FROM pragma_table_info('redogate_shape', 'temp')");
    catalog_.run("DROP TABLE redogate_shape");
    return types;
  };
  return types_of(rows_from(base_)) == types_of("SELECT * FROM " + storage_);
}

// Columns of the old types would round or cut the new values, so then all is made anew.
void ViewStorage::refresh_completely() const {
  if (has_types_of_query()) {
    catalog_.run("DELETE FROM " + storage_);
    return fill();
  }
  const std::string view = catalog_.quoted(view_);
  const std::string grants =
      catalog_.in_postgres() ? catalog_.ask(fmt::format("SELECT redogate.grants_on({})", literal(view)))[0][0] : "";
  catalog_.run(fmt::format("DROP VIEW {}; DROP TABLE {}", view, storage_));
  build(grants);
}

// With the types and collations that the base table has.
std::string ViewStorage::log_rows(const Names& columns, const std::string& condition) const {
  Names list = enclosed(columns);
  for (std::size_t index = 0; catalog_.in_postgres() && index < list.size(); ++index) {
    for (const auto& row : catalog_.ask(fmt::format(
             "SELECT pg_catalog.format_type(atttypid, atttypmod), ' COLLATE ' || nullif(attcollation, 0)::regcollation "
             "FROM pg_catalog.pg_attribute WHERE attrelid = {}::regclass AND attname = {}",
             literal(base_), literal(columns[index]))))
      list[index] = fmt::format("CAST({0} AS {1}){2} AS {0}", list[index], row[0], row[1]);
  }
  return fmt::format("(SELECT {} FROM {} WHERE {})", list_of(list), catalog_.quoted(log_name_of(query_.table)),
                     condition);
}

void ViewStorage::refresh_fast(const std::string& pending) const {
  if (query_.is_summary && !log_.has_old_values) throw feed_mistake("the log no longer has old values");
  query_.is_summary ? apply_to_summary(pending) : apply_to_projection(pending);
}

// Old and new rows are paired by key and number, since the target may let a key repeat. Sorted keys are found sooner
// than hashed ones.
void ViewStorage::apply_to_projection(const std::string& pending) const {
  const std::string logged = log_rows(log_.key, pending);
  const Names log_key = enclosed(log_.key);
  if (!catalog_.in_postgres()) {
    return catalog_.run(fmt::format("DELETE FROM {0} WHERE ({1}) IN {2}; INSERT INTO {0} {3}", storage_, list_of(keys_),
                                    logged, rows_from(base_, fmt::format("({}) IN {}", list_of(log_key), logged))));
  }
  const Names operators = equality_operators();
  const auto is_logged = [&](const Names& key) {
    return "EXISTS (SELECT FROM redogate_keys WHERE " + all_equal(key, operators, each(log_key, "redogate_keys.")) +
           ')';
  };
  catalog_.run(fmt::format(
      "SET LOCAL enable_mergejoin = on; SET LOCAL enable_hashagg = off; SET LOCAL work_mem = '64MB'; "
      "WITH redogate_keys AS MATERIALIZED (SELECT DISTINCT * FROM {logged} l ORDER BY {log_key}), "
      "was AS (SELECT ctid AS place$, {keys}, row_number() OVER (PARTITION BY {keys}) AS n$ FROM {storage} s "
      "WHERE {was_logged}), "
      "now AS (SELECT *, row_number() OVER (PARTITION BY {keys}) AS n$ FROM ({fresh}) f), "
      "pair AS (SELECT place$, now.* FROM was FULL JOIN now ON {same_key} AND was.n$ = now.n$), "
      "changed AS (UPDATE {storage} s SET ({all}) = ROW({paired}) FROM pair WHERE s.ctid = place$ AND n$ IS NOT NULL), "
      "gone AS (DELETE FROM {storage} s USING pair WHERE s.ctid = place$ AND n$ IS NULL) "
      "INSERT INTO {storage} SELECT {all} FROM pair WHERE place$ IS NULL",
      fmt::arg("logged", logged), fmt::arg("log_key", list_of(enclosed(log_.key))), fmt::arg("keys", list_of(keys_)),
      fmt::arg("storage", storage_), fmt::arg("fresh", rows_from(base_, is_logged(each(log_key, query_.alias + '.')))),
      fmt::arg("was_logged", is_logged(each(keys_, "s."))),
      fmt::arg("same_key", all_equal(each(keys_, "was."), operators, each(keys_, "now."))),
      fmt::arg("all", list_of(keys_, others_)),
      fmt::arg("paired", list_of(each(keys_, "pair."), each(others_, "pair.")))));
}

std::string ViewStorage::totals() const {
  Names totals = each(others_, "sum(", ")");
  for (std::size_t index = 0; index < totals.size(); ++index) {
    if (const auto found = scales_.find(others_[index]); found != scales_.end())
      totals[index] = fmt::format("round({}, {})", totals[index], largest_scale("sum(" + found->second + ')'));
  }
  return list_of(keys_, totals);
}

// The touched groups are taken out, added up with the changes, and put back. So it does no harm to take out too many,
// and groups with a NULL, which no join would find, go all together.
void ViewStorage::apply_to_summary(const std::string& pending) const {
  const auto side = [&](const char* which) {
    return rows_from(log_rows(log_.columns, pending + " AND old_new$$ " + which));
  };
  const std::string changes = fmt::format("{} UNION ALL SELECT {} FROM ({}) AS gone", side("= 'N'"),
                                          list_of(keys_, each(others_, "-")), side("<> 'N'"));
  const std::string has_null = keys_.empty() ? "true" : join(each(keys_, "", " IS NULL"), " OR ");
  const std::string touched = keys_.empty() ? "false"
                              : catalog_.in_postgres()
                                  ? fmt::format("EXISTS (SELECT FROM redogate_changes c WHERE {})",
                                                all_equal(each(keys_, "s."), equality_operators(), each(keys_, "c.")))
                                  : fmt::format("({0}) IN (SELECT {0} FROM redogate_changes)", list_of(keys_));
  const std::string with_null = fmt::format("({0}) AND EXISTS (SELECT 1 FROM redogate_changes WHERE {0})", has_null);
  const std::string put_back =
      fmt::format("INSERT INTO {} SELECT {} FROM redogate_all{}", storage_, totals(),
                  keys_.empty() ? "" : fmt::format(" GROUP BY {} HAVING sum(rows$) > 0", list_of(keys_)));
  std::string doubt = sums_.empty() ? "false" : inexact_sum();
  for (const auto& [sum, counts] : scales_) doubt += fmt::format(" OR scale({}) >= {}", sum, kLargestScale);
  const std::string inexact =
      fmt::format("SELECT 'a sum is not an exact number' FROM redogate_all WHERE {} LIMIT 1", doubt);
  const std::string misspelt = fmt::format(
      "SELECT 'the equal values of a group look different' FROM put WHERE {} AND EXISTS (SELECT FROM "
      "redogate_changes WHERE rows$ < 0) LIMIT 1",
      spelling_.empty() ? "false" : "spelling$ <> rows$ * " + spelling_);
  if (!catalog_.in_postgres()) {
    catalog_.run(fmt::format(
        "CREATE TEMP TABLE redogate_changes AS {0}; CREATE TEMP TABLE redogate_all AS SELECT * FROM redogate_changes "
        "UNION ALL SELECT * FROM {1} WHERE {2} UNION ALL SELECT * FROM {1} WHERE {3}; DELETE FROM {1} WHERE {2}; "
        "DELETE FROM {1} WHERE {3}",
        changes, storage_, touched, with_null));
  }
  const std::string in_one = fmt::format(
      "SET LOCAL enable_sort = off; WITH redogate_changes AS MATERIALIZED ({0}), taken AS (DELETE FROM {1} s WHERE {2} "
      "RETURNING *), "
      "also AS (DELETE FROM {1} WHERE {3} RETURNING *), "
      "redogate_all AS (TABLE redogate_changes UNION ALL TABLE taken UNION ALL TABLE also), put AS ({4} RETURNING *) "
      "({5}) UNION ALL ({6})",
      changes, storage_, touched, with_null, put_back, inexact, misspelt);
  if (const auto doubts = catalog_.ask(catalog_.in_postgres() ? in_one : inexact); !doubts.empty())
    throw feed_mistake(doubts[0][0]);
  if (!catalog_.in_postgres()) catalog_.run(put_back + "; DROP TABLE redogate_all; DROP TABLE redogate_changes");
}

}  // namespace redogate::replicat
