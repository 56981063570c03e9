// Materialized views.
#include <fmt/core.h>

#include "admin/commands/commands.h"
#include "admin/commands/replicat_target.h"
#include "common/base/text.h"
#include "replicat/feeds/materialized_views.h"

namespace redogate::admin {

using replicat::MaterializedViews;

void add_mview(Call& call) {
  const ReplicatTarget target{call};
  const TableName name = take_table_name(call.in);
  const Duration every = call.in.accept("EVERY") ? call.in.duration("EVERY", "1S", "365D") : Duration{};
  call.in.expect("AS");
  MaterializedViews{*target}.add(name, std::string{call.in.take_rest()}, every);
  call.answer.say(printable(fmt::format("Materialized view {} added and filled.", to_string(name))))
      .set("view", to_string(name));
}

void refresh_mview(Call& call) {
  const ReplicatTarget target{call};
  const TableName name = take_table_name(call.in);
  const bool completely = call.in.accept("COMPLETE");
  call.in.expect_end();
  const Instant began = steady_clock();
  const auto [rows, why_complete] = MaterializedViews{*target}.refresh(name, completely);
  const auto taken = std::chrono::ceil<std::chrono::milliseconds>(steady_clock() - began);
  call.answer.say(printable(why_complete.empty()
                                ? fmt::format("{} was refreshed fast, from {} row(s) of its log, in {} ms.",
                                              to_string(name), rows, taken.count())
                                : fmt::format("{} was refreshed completely: {}.", to_string(name), why_complete)));
  call.answer.set("view", to_string(name))
      .set("fast", why_complete.empty())
      .set("log_rows", rows)
      .set("seconds", Duration{taken});
}

void info_mviews(Call& call) {
  const ReplicatTarget target{call};
  call.in.expect_end();
  const MaterializedViews views{*target};
  const auto all = views.list();
  call.answer.begin_list("views");
  if (all.empty()) call.answer.say("There is no materialized view.");
  for (const MaterializedViews::Facts& view : all) {
    const bool is_stale = views.is_stale(view);
    const bool has_interval = view.every > Duration{};
    Answer answer;
    answer.say(printable(fmt::format("{}: {}, refreshed {}, {}", to_string(view.name), is_stale ? "stale" : "fresh",
                                     format_local_time(view.refreshed),
                                     has_interval ? "every " + format_duration(view.every) : "on demand")));
    answer.say(printable("  " + view.query))
        .set("view", to_string(view.name))
        .set("query", view.query)
        .set("stale", is_stale);
    call.answer.add("views", answer.set("refreshed", view.refreshed)
                                 .set("every_seconds", has_interval ? Datum{view.every} : Datum{nullptr}));
  }
}

void delete_mview(Call& call) {
  const ReplicatTarget target{call};
  const TableName name = take_table_name(call.in);
  call.in.expect_end();
  MaterializedViews{*target}.drop(name);
  call.record(printable(fmt::format("Deleted materialized view {}.", to_string(name))));
}

}  // namespace redogate::admin
