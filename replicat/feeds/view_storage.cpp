#include "replicat/feeds/view_storage.h"

#include <fmt/core.h>

#include <algorithm>

namespace redogate::replicat {

ViewStorage::ViewStorage(const FeedCatalog& catalog, const TableName& view, ViewQuery query, const LogLayout& log)
    : catalog_{catalog},
      dialect_{*catalog.dialects().views},
      query_{std::move(query)},
      log_has_old_values_{log.has_old_values},
      layout_{.name = view,
              .base_name = query_.table,
              .view = catalog.quoted(view),
              .storage = catalog.quoted(name_of(view)),
              .base = catalog.quoted(query_.table),
              .log = catalog.quoted(log_name_of(query_.table)),
              .log_key = log.key,
              .log_columns = log.columns,
              .query = query_.text(""),
              .alias_name = query_.alias_name,
              .alias = query_.alias,
              .condition = query_.condition,
              .is_summary = query_.is_summary} {
  using Kind = ViewQuery::Item::Kind;
  for (const std::string& key : query_.is_summary ? query_.groups : enclosed(log.key))
    store(layout_.keys, fmt::format("key${}", layout_.keys.size() + 1), key);
  if (query_.is_summary) store(layout_.others, "rows$", "count(*)");
  for (const ViewQuery::Item& item : query_.items) {
    if (item.kind == Kind::kSum || item.kind == Kind::kAverage) layout_.summed.push_back(item.expression);
  }
  const ViewDialect::Extras extras = dialect_.extras_for(layout_, query_.groups);
  layout_.counts_spellings = !extras.spellings.empty();
  if (layout_.counts_spellings) store(layout_.others, "spelling$", extras.spellings);
  for (const ViewQuery::Item& item : query_.items) {
    std::string shown;
    if (!query_.is_summary) {
      shown = fmt::format("value${}", layout_.shown.size() + 1);
      store(layout_.others, shown, item.expression);
    } else if (item.kind == Kind::kValue) {
      shown = layout_.keys[item.group];
    } else {
      shown = store_aggregate(item, extras);
    }
    layout_.shown.push_back(shown + " AS " + enclose(item.name, '"'));
  }
}

void ViewStorage::store(SqlList& columns, const std::string& name, const std::string& expression) {
  if (std::ranges::count(columns, name) != 0) return;
  columns.push_back(name);
  layout_.computed.push_back(fmt::format("{} AS {}", expression, name));
}

// Returns the expression that shows it. The COUNT, SUM and AVG of one expression share their columns.
std::string ViewStorage::store_aggregate(const ViewQuery::Item& item, const ViewDialect::Extras& extras) {
  using Kind = ViewQuery::Item::Kind;
  if (item.kind == Kind::kCount && item.expression == "1") return "rows$";
  const auto is_alike = [&](const auto& other) {
    return other.kind != Kind::kValue && other.expression == item.expression;
  };
  const auto number = std::ranges::find_if(query_.items, is_alike) - query_.items.begin() + 1;
  std::string count = fmt::format("count${}", number);
  store(layout_.others, count, fmt::format("count({})", item.expression));
  if (item.kind == Kind::kCount) return count;

  const std::string sum = fmt::format("sum${}", number);
  store(layout_.others, sum, dialect_.sum_or_zero(item.expression));
  const std::string& scales = extras.scales.at(layout_.sums.size());
  if (!scales.empty()) {
    layout_.scales[sum] = fmt::format("scales${}", number);
    store(layout_.others, layout_.scales[sum], scales);
  }
  layout_.sums.push_back(sum);
  return fmt::format("CASE WHEN {} > 0 THEN {} END", count,
                     item.kind == Kind::kSum ? sum : dialect_.average(sum, count));
}

// The database judges whether each depends on the row alone.
void ViewStorage::check_expressions() const {
  dialect_.create_probe(layout_, query_.is_summary ? list_of(enclosed(layout_.log_columns)) : "*");
  SqlList expressions = query_.groups;
  for (const ViewQuery::Item& item : query_.items) expressions.push_back(item.expression);
  expressions.push_back(query_.condition);
  for (const std::string& expression : expressions) {
    try {
      dialect_.probe(layout_, expression);
    } catch (const Error& error) {
      if (error.code() != Code::kFeed) throw;
      refuse_view(fmt::format("{} does not depend on {} alone; the database says: {}", expression,
                              query_.is_summary ? "the log's columns" : "one row", error.cause()),
                  query_.is_summary ? "MVLOG must list every column that a summary reads." : "");
    }
  }
  catalog_.run("DROP TABLE " + layout_.alias);
}

void ViewStorage::create() const {
  if (query_.is_summary && !log_has_old_values_)
    refuse_view("a summary needs old values, and the log has only the key",
                "List the columns that it reads, as in MVLOG (region, amount).");
  if (!query_.is_summary && layout_.log_key.empty()) refuse_view("a projection needs a key, and its table has none");
  check_expressions();
  dialect_.build(layout_, "");
}

// Columns of the old types would round or cut the new values, so then all is made anew.
void ViewStorage::refresh_completely() const {
  if (dialect_.types_of(layout_.rows_from(layout_.base)) == dialect_.types_of("SELECT * FROM " + layout_.storage)) {
    catalog_.run("DELETE FROM " + layout_.storage);
    return dialect_.fill(layout_);
  }
  const std::string grants = dialect_.grants_on(layout_);
  catalog_.run(fmt::format("DROP VIEW {}; DROP TABLE {}", layout_.view, layout_.storage));
  dialect_.build(layout_, grants);
}

void ViewStorage::refresh_fast(const std::string& pending) const {
  if (!query_.is_summary) return dialect_.refresh_projection(layout_, pending);
  if (!log_has_old_values_) throw feed_mistake("the log no longer has old values");
  dialect_.refresh_summary(layout_, pending);
}

}  // namespace redogate::replicat
