// Subscribers of change tables.
#include <fmt/core.h>

#include "admin/commands/commands.h"
#include "admin/commands/replicat_target.h"
#include "common/base/text.h"
#include "replicat/feeds/subscriptions.h"

namespace redogate::admin {
namespace {

using replicat::Subscriptions;

struct NamedSubscription {
  explicit NamedSubscription(Call& call) : target{call}, name{take_sql_name(call.in, "a subscription")}, all{*target} {}

  ReplicatTarget target;
  std::string name;
  Subscriptions all;
};

std::string to_string(replicat::Mark mark) {
  return redogate::to_string(lsn_of_number(static_cast<std::uint64_t>(mark.scn)));
}

Answer describe(const Subscriptions::Facts& facts) {
  Answer answer;
  const std::string window = !facts.is_active          ? "not active"
                             : facts.low == facts.high ? "its window is empty, at CSN " + to_string(facts.high)
                                                       : fmt::format("its window is after CSN {} up to {}",
                                                                     to_string(facts.low), to_string(facts.high));
  answer.say(printable(fmt::format(
      "Subscription {}{}: {}{}", display_name(facts.name), facts.owner.empty() ? "" : " of " + facts.owner, window,
      facts.holds_since ? "; it holds rows back since " + format_local_time(*facts.holds_since) : "")));
  answer.set("subscription", facts.name)
      .set("owner", facts.owner.empty() ? Datum{nullptr} : Datum{facts.owner})
      .set("active", facts.is_active);
  answer.set("low_csn", to_string(facts.low))
      .set("high_csn", to_string(facts.high))
      .set("holds_since", facts.holds_since.value_or(Timestamp{}));
  answer.begin_list("views");
  for (const TableName& view : facts.views)
    answer.say(printable("  view " + redogate::to_string(view))).add_value("views", redogate::to_string(view));
  return answer;
}

void move_on(Call& call, void (Subscriptions::*step)(const std::string&) const) {
  const NamedSubscription named{call};
  call.in.expect_end();
  (named.all.*step)(named.name);
  named.all.remove_purged_rows();
  call.answer = describe(named.all.find(named.name));
}

Answer show_rows(const TableName& view, const replicat::Rows& rows, std::size_t most) {
  Answer answer;
  answer.say(printable(redogate::to_string(view) + ':'))
      .say(printable("  " + join(rows.names, " | ")))
      .set("view", redogate::to_string(view));
  answer.set("has_more", rows.values.size() > most).begin_list("rows");
  for (const auto& values : std::span{rows.values}.first(std::min(most, rows.values.size()))) {
    Answer row;
    std::vector<std::string> cells;
    for (const auto& value : values) {
      row.set(rows.names[cells.size()], value ? Datum{*value} : Datum{nullptr});
      cells.push_back(value.value_or("NULL"));
    }
    answer.add("rows", row.say(printable("  " + join(cells, " | "))));
  }
  if (rows.values.size() > most) answer.say("  and more");
  return answer;
}

}  // namespace

void add_subscription(Call& call) {
  const NamedSubscription named{call};
  params::Scanner& in = call.in;
  std::string owner;
  std::vector<Subscriptions::Part> parts;
  while (!in.at_end() || parts.empty()) {
    if (in.accept("OWNER")) {
      owner = take_sql_name(in, "a role");
      continue;
    }
    in.expect("TABLE");
    Subscriptions::Part& part = parts.emplace_back(take_table_name(in));
    for (const bool has_list = in.accept('('); has_list && !in.accept(')');)
      part.columns.push_back(take_sql_name(in, "a column"));
    if (in.accept("AS")) part.view = take_sql_name(in, "a view");
  }
  named.all.create(named.name, owner, parts);
  call.answer = describe(named.all.find(named.name));
}

void activate_subscription(Call& call) { move_on(call, &Subscriptions::activate); }
void extend_window(Call& call) { move_on(call, &Subscriptions::extend_window); }
void purge_window(Call& call) { move_on(call, &Subscriptions::purge_window); }

void view_window(Call& call) {
  const NamedSubscription named{call};
  const std::size_t most = call.in.accept("COUNT") ? call.in.number("COUNT", 1, 1'000'000) : 100;
  call.in.expect_end();
  const replicat::FeedCatalog catalog{*named.target};
  call.answer.begin_list("views");
  for (const TableName& view : named.all.find(named.name).views) {
    call.answer.add("views",
                    show_rows(view,
                              catalog.fetch(fmt::format(
                                  "SELECT * FROM {} ORDER BY timeline$, cscn$, rsid$, operation$ DESC LIMIT {}",
                                  catalog.quoted(view), most + 1)),
                              most));
  }
}

void info_subscriptions(Call& call) {
  const ReplicatTarget target{call};
  const Subscriptions subscriptions{*target};
  const auto all = call.in.at_end() ? subscriptions.list()
                                    : std::vector{subscriptions.find(take_sql_name(call.in, "a subscription"))};
  call.in.expect_end();
  call.answer.begin_list("subscriptions");
  if (all.empty()) call.answer.say("There is no subscription.");
  for (const Subscriptions::Facts& facts : all) call.answer.add("subscriptions", describe(facts));
}

void delete_subscription(Call& call) {
  const NamedSubscription named{call};
  call.in.expect_end();
  named.all.drop(named.name);
  named.all.remove_purged_rows();
  call.record(printable(fmt::format("Deleted subscription {}, with its views.", display_name(named.name))));
}

}  // namespace redogate::admin
