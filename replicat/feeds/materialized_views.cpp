#include "replicat/feeds/materialized_views.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "common/change/datetime_text.h"

namespace redogate::replicat {
namespace {

constexpr const char* kUnconsumed = "snaptime$$ = '4000-01-01 00:00:00+00'";

Timestamp time_in(const std::string& microseconds) { return Timestamp{Duration{std::stoll(microseconds)}}; }

}  // namespace

std::vector<MaterializedViews::Facts> MaterializedViews::read(const std::string& condition) const {
  std::vector<Facts> all;
  if (!catalog_.exists()) return all;
  for (const auto& row : catalog_.ask(fmt::format("SELECT schema_name, table_name, base_schema, base_table, query, "
                                                  "layout, every_microseconds, refreshed_microseconds "
                                                  "FROM {} WHERE group_name = {} AND {} ORDER BY 1, 2",
                                                  catalog_.own("mviews"), literal(catalog_.group()), condition)))
    all.push_back({{row[0], row[1]},
                   {row[2], row[3]},
                   row[4],
                   LogLayout::parse(row[5]),
                   Duration{std::stoll(row[6])},
                   time_in(row[7])});
  return all;
}

MaterializedViews::Facts MaterializedViews::find(const TableName& name) const {
  std::vector<Facts> found = read(catalog_.is(name));
  if (found.empty())
    throw feed_mistake(fmt::format("there is no materialized view {}", to_string(name)), "INFO MVIEW lists them.");
  return std::move(found.front());
}

LogLayout MaterializedViews::layout_of_log(const TableName& base) const {
  const auto found = !catalog_.exists()
                         ? FeedCatalog::Table{}
                         : catalog_.ask(fmt::format("SELECT layout FROM {} WHERE {} AND is_log = 1 AND group_name = {}",
                                                    catalog_.own("feed_tables"), catalog_.is(log_name_of(base)),
                                                    literal(catalog_.group())));
  if (found.empty())
    refuse_view(fmt::format("this replicat keeps no log of {}", to_string(base)),
                "Add MVLOG to the MAP that has it as its TARGET, and start the replicat.");
  return LogLayout::parse(found[0][0]);
}

ViewQuery MaterializedViews::parse(const std::string& query) const {
  const auto table = [&](const TableName& name) {
    layout_of_log(catalog_.normal(name));
    return catalog_.normal(name);
  };
  const auto names = [&](const std::string& list, const ViewQuery& so_far) {
    return catalog_
        .fetch(fmt::format("SELECT {} FROM {} AS {} LIMIT 0", list, catalog_.quoted(so_far.table), so_far.alias))
        .names;
  };
  return ViewQuery::parse(query, {table, names});
}

void MaterializedViews::in_snapshot(const TableName& base, const std::function<void()>& work) const {
  const ViewDialect& dialect = *catalog_.dialects().views;
  dialect.lock_log(base);
  try {
    catalog_.transact(dialect.begin_snapshot(base), work);
  } catch (const Error&) {
    dialect.unlock_log(base);
    throw;
  }
  dialect.unlock_log(base);
}

void MaterializedViews::add(const TableName& name, const std::string& query, Duration every) const {
  const TableName view = catalog_.normal(name);
  if (ViewStorage::name_of(view).table.size() > FeedCatalog::kLongestName)
    throw feed_mistake("the name of a materialized view has at most 59 bytes");
  const ViewQuery parsed = parse(query);
  const std::string text = parsed.text(catalog_.quoted(parsed.table));
  catalog_.run(text + " LIMIT 0");  // A plain mistake is to be told as such.
  if (!read(catalog_.is(view)).empty())
    throw feed_mistake(fmt::format("there is a materialized view {} already", to_string(view)));
  in_snapshot(parsed.table, [&] {
    const LogLayout layout = layout_of_log(parsed.table);
    if (layout.columns.empty()) refuse_view("no MAP fills its table's log", "Put MVLOG back, and start the replicat.");
    ViewStorage{catalog_, view, parsed, layout}.create();
    catalog_.run(fmt::format("INSERT INTO {} VALUES ({}, {}, {}, {}, {}, {}, 0)", catalog_.own("mviews"),
                             catalog_.values(view), literal(catalog_.group()), catalog_.values(parsed.table),
                             literal(text), literal(layout.text()), every.count()));
    consume_log(view, parsed.table);
  });
}

std::string MaterializedViews::pending_for(const Facts& view) const {
  return "snaptime$$ > " + literal(utc_text(view.refreshed));
}

bool MaterializedViews::is_stale(const Facts& view) const {
  return !catalog_.target().tables().has_table(view.base) || layout_of_log(view.base).columns.empty() ||
         !unlogged_writer_of(catalog_.target(), view.base).empty() ||
         !catalog_
              .ask(fmt::format("SELECT 1 FROM {} WHERE {} LIMIT 1", catalog_.quoted(log_name_of(view.base)),
                               pending_for(view)))
              .empty();
}

// Returns why not, if it could not. An expression may also fail on a value that a row no longer has.
std::string MaterializedViews::try_fast_refresh(const Facts& view) const {
  const ViewQuery query = parse(view.query);
  const LogLayout layout = layout_of_log(view.base);
  if (!query.is_summary && layout.key != view.layout.key)
    return "its table has another key than when the view was added";
  catalog_.run("SAVEPOINT fast");
  try {
    ViewStorage{catalog_, view.name, query, layout}.refresh_fast(pending_for(view));
    return "";
  } catch (const Error& error) {
    if (error.code() != Code::kFeed) throw;
    catalog_.run("ROLLBACK TO SAVEPOINT fast");
    return std::string{error.cause()};
  }
}

MaterializedViews::Refresh MaterializedViews::refresh(const TableName& name, bool completely) const {
  Refresh outcome;
  in_snapshot(find(name).base, [&] {
    const Facts view = find(name);
    if (!catalog_.target().tables().has_table(view.base))
      throw feed_mistake(fmt::format("its table {} was dropped or renamed", to_string(view.base)),
                         "Run DELETE MVIEW, and add it again on the table's new name.");
    const auto pending =
        catalog_
            .ask(fmt::format("SELECT count(*), count(CASE WHEN dmltype$$ = 'T' THEN 1 END) FROM {} WHERE {}",
                             catalog_.quoted(log_name_of(view.base)), pending_for(view)))
            .front();
    outcome.log_rows = std::stoull(pending[0]);
    if (completely) {
      outcome.why_complete = "that was asked for";
    } else if (layout_of_log(view.base).columns.empty()) {
      outcome.why_complete = "no MAP fills its table's log";
    } else if (const std::string writer = unlogged_writer_of(catalog_.target(), view.base); !writer.empty()) {
      outcome.why_complete = "its table may also be written by " + writer;
    } else if (pending[1] != "0") {
      outcome.why_complete = "its table was truncated, altered, loaded or repaired";
    } else if (outcome.log_rows > 0) {
      outcome.why_complete = try_fast_refresh(view);
    }
    if (!outcome.why_complete.empty())
      ViewStorage{catalog_, view.name, parse(view.query), view.layout}.refresh_completely();
    consume_log(view.name, view.base);
  });
  return outcome;
}

// With no other view on the log, nothing needs a stamp.
void MaterializedViews::consume_log(const TableName& view, const TableName& base) const {
  Timestamp stamp = wall_clock();
  Timestamp consumed_by_others = Timestamp::max();
  bool is_registered = false;
  for (const Facts& some : read(fmt::format("(base_schema, base_table) = ({})", catalog_.values(base)))) {
    stamp = std::max(stamp, some.refreshed + Duration{1});  // The clock may have gone back.
    is_registered |= some.name == view;
    if (some.name != view) consumed_by_others = std::min(consumed_by_others, some.refreshed);
  }
  const std::string log = catalog_.quoted(log_name_of(base));
  const bool is_alone = consumed_by_others == Timestamp::max();
  catalog_.run(fmt::format("DELETE FROM {} WHERE {}", log,
                           is_alone ? "true" : "snaptime$$ <= " + literal(utc_text(consumed_by_others))));
  if (!is_registered) return;
  if (!is_alone)
    catalog_.run(fmt::format("UPDATE {} SET snaptime$$ = {} WHERE {}", log, literal(utc_text(stamp)), kUnconsumed));
  catalog_.run(fmt::format("UPDATE {} SET refreshed_microseconds = {} WHERE {}", catalog_.own("mviews"),
                           stamp.time_since_epoch().count(), catalog_.is(view)));
}

void MaterializedViews::drop(const TableName& name) const {
  const Facts view = find(name);
  in_snapshot(view.base, [&] {
    catalog_.run(fmt::format("DROP VIEW IF EXISTS {}; DROP TABLE IF EXISTS {}; DELETE FROM {} WHERE {}",
                             catalog_.quoted(view.name), catalog_.quoted(ViewStorage::name_of(view.name)),
                             catalog_.own("mviews"), catalog_.is(view.name)));
    if (catalog_.target().tables().has_table(log_name_of(view.base))) consume_log(view.name, view.base);
  });
}

}  // namespace redogate::replicat
