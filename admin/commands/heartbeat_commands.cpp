// GoldenGate's heartbeat commands. Heartbeats need no table here, so these only concern the history on a target.
#include <fmt/core.h>

#include <list>
#include <set>

#include "admin/commands/commands.h"
#include "admin/commands/logins.h"
#include "admin/commands/replicat_target.h"
#include "admin/commands/selection.h"
#include "admin/groups/group_view.h"
#include "common/base/text.h"
#include "common/postgres/primary.h"
#include "replicat/heartbeat/lag_history.h"
#include "replicat/targets/kinds.h"

namespace redogate::admin {
namespace {

using replicat::LagHistory;

struct HeartbeatRequest {
  std::optional<Group> replicat;
  std::optional<std::uint64_t> frequency_seconds, retention_days, purge_frequency_days;
  bool is_target = false;

  LagHistory::Options on_top_of(const LagHistory::Options& options) const {
    return {frequency_seconds.value_or(options.frequency_seconds), retention_days.value_or(options.retention_days),
            purge_frequency_days.value_or(options.purge_frequency_days)};
  }
};

HeartbeatRequest take_database(Call& call) {
  HeartbeatRequest request;
  if (call.in.accept("REPLICAT")) request.replicat = take_group(call, GroupKind::kReplicat);
  call.in.expect_end();
  return request;
}

HeartbeatRequest take_history_options(Call& call) {
  constexpr std::uint64_t kLongestFrequency = 86'400;
  constexpr std::uint64_t kMostDays = 36'500;
  HeartbeatRequest request;
  for (params::Scanner& in = call.in; !in.at_end();) {
    if (in.accept("REPLICAT")) {
      request.replicat = take_group(call, GroupKind::kReplicat);
    } else if (in.accept("FREQUENCY")) {
      request.frequency_seconds = in.number("FREQUENCY", 0, kLongestFrequency);
    } else if (in.accept("RETENTION_TIME")) {
      request.retention_days = in.number("RETENTION_TIME", 1, kMostDays);
    } else if (in.accept("PURGE_FREQUENCY")) {
      request.purge_frequency_days = in.number("PURGE_FREQUENCY", 1, kMostDays);
    } else if (in.accept("TARGETONLY")) {
      request.is_target = true;
    } else if (const std::string word = to_upper(in.peek_keyword());
               word == "NOTARGETONLY" || word == "NOADDTRANDATA" || word == "PARTITIONED" || word == "UPGRADE") {
      in.accept(word);
      call.session.user.warn(word +
                             " has no effect: extracts send heartbeats with no table, and the history has one form");
    } else {
      throw unknown_option(call, {"REPLICAT", "FREQUENCY", "RETENTION_TIME", "PURGE_FREQUENCY", "TARGETONLY"});
    }
  }
  return request;
}

// The databases that a command means: that of the replicat that it names, else that of DBLOGIN, else those of all
// replicats. Where it can it logs in as the replicat, so that the tables are that role's own.
class HeartbeatDatabases {
 public:
  HeartbeatDatabases(Call& call, const HeartbeatRequest& request) : home_{call.home()} {
    if (request.replicat) {
      all_.push_back(&*of_replicats_.emplace_back(home_, request.replicat->name));
    } else if (call.session.login) {
      open_login(*call.session.login, request.is_target);
    } else {
      for (const Group& group : home_.groups()) call.attempt([&] { open_replicat(group); });
    }
  }

  const std::vector<replicat::Target*>& all() const { return all_; }
  const std::string& source() const { return source_; }  // If DBLOGIN's database is only that.

 private:
  void open_replicat(const Group& group) {
    if (group.kind != GroupKind::kReplicat ||
        !replicat::target_kind(home_.read_settings(group.name, group.kind).database).keeps_rows)
      return;
    replicat::Target& target = *of_replicats_.emplace_back(home_, group.name);
    if (described_.insert(target.description()).second) all_.push_back(&target);
  }

  void open_login(const postgres::Login& login, bool is_target) {
    Settings settings;
    settings.database.login = login;
    settings.replicat.target = {.suppress_triggers = false, .only_looks = true};
    of_login_ = replicat::open_target(home_, settings, {"rgsci", "", home_.read_globals().checkpoint_table}, nullptr);
    const std::string wanted = of_login_->description();
    bool is_source = false;
    for (const Group& group : home_.groups()) {
      try {
        open_replicat(group);
        if (!is_source && is_capture(home_, group))
          is_source = describe_database(ReadySettings{home_, group}.database.login) == wanted;
      } catch (const Error&) {
        continue;  // What is out of reach is not the database that has just answered.
      }
    }
    std::erase_if(all_, [&](const replicat::Target* target) { return target->description() != wanted; });
    if (!all_.empty()) return;
    const bool has_replicat = of_login_->tables().look_for(of_login_->key().table) != replicat::Presence::kMissing;
    if (is_source && !is_target && !has_replicat && !LagHistory{*of_login_}.exists()) {
      source_ = wanted;
    } else {
      all_.push_back(of_login_.get());
    }
  }

  const Home& home_;
  std::list<ReplicatTarget> of_replicats_;
  std::unique_ptr<replicat::Target> of_login_;
  std::set<std::string> described_;
  std::vector<replicat::Target*> all_;
  std::string source_;
};

using HistoryWork = std::function<void(const LagHistory&, const std::string& database, Answer&)>;

// False if there is no database to be meant.
bool for_each_history(Call& call, const HeartbeatRequest& request, const HistoryWork& work) {
  const HeartbeatDatabases databases{call, request};
  call.answer.begin_list("databases");
  if (!databases.source().empty()) {
    call.answer.say(fmt::format(
        "{} is a source, and needs no heartbeat table: its extract sends a heartbeat every second, and writes nothing "
        "there. If it is to be a target too, say TARGETONLY.",
        databases.source()));
  }
  for (replicat::Target* target : databases.all()) {
    call.attempt([&] {
      Answer answer;
      work(LagHistory{*target}, target->description(), answer.set("database", target->description()));
      call.answer.add("databases", answer);
    });
  }
  return !databases.all().empty() || !databases.source().empty() || !call.failures.empty();
}

void change_histories(Call& call, const HeartbeatRequest& request, const HistoryWork& work) {
  if (for_each_history(call, request, work)) return;
  throw mistake("this command needs a target database, and no replicat of this home has one",
                "Add the replicat first, or run DBLOGIN.");
}

LagHistory::Options options_in(const LagHistory& history, const std::string& database) {
  if (const auto options = history.options()) return *options;
  throw mistake(fmt::format("{} has no heartbeat tables", database), "Run ADD HEARTBEATTABLE.");
}

void show_options(const LagHistory::Options& options, Answer& answer) {
  answer
      .show("Frequency",
            options.frequency_seconds == 0 ? "paused" : fmt::format("{} second(s)", options.frequency_seconds))
      .show("Retention Time", fmt::format("{} day(s)", options.retention_days))
      .show("Purge Frequency", fmt::format("{} day(s)", options.purge_frequency_days));
  answer.set("frequency_seconds", options.frequency_seconds)
      .set("retention_days", options.retention_days)
      .set("purge_frequency_days", options.purge_frequency_days);
}

void show_history(const LagHistory& history, const std::string& database, Answer& answer) {
  const std::optional<LagHistory::Options> options = history.options();
  answer.set("exists", options.has_value());
  if (!options) {
    answer.say(fmt::format("{} has no heartbeat tables. ADD HEARTBEATTABLE makes them.", database));
    return;
  }
  answer.say(fmt::format("Heartbeat tables in {}:", database));
  for (const replicat::OwnObject& object : history.objects())
    answer.say(fmt::format("  {} {} {}", object.kind, object.name, object.purpose)).add_value("objects", object.name);
  show_options(*options, answer);
  answer.begin_list("entries");
  for (const LagHistory::Latest& latest : history.latest()) {
    answer.add("entries",
               Answer{}
                   .show("Latest Entry", printable(fmt::format("{}: lag {:.1f} seconds, {:.0f} seconds ago",
                                                               latest.path, latest.lag_seconds, latest.age_seconds)))
                   .set("replicat", latest.replicat)
                   .set("path", latest.path)
                   .set("lag_seconds", latest.lag_seconds)
                   .set("age_seconds", latest.age_seconds));
  }
}

}  // namespace

void describe_heartbeat(const GroupView& view, Answer& answer) {
  if (!view.heartbeat) {
    answer.show("Heartbeat", "none yet").set("heartbeat", nullptr);
    return;
  }
  const Heartbeat& heartbeat = *view.heartbeat;
  const Timestamp written = heartbeat.hops.front().time;
  answer.nest("heartbeat", Answer{}
                               .show("Heartbeat", fmt::format("{}, written {} ago; complete until {}", heartbeat.path(),
                                                              format_duration(wall_clock() - written),
                                                              format_local_time(heartbeat.complete_until)))
                               .set("path", heartbeat.path())
                               .set("written", written)
                               .set("complete_until", heartbeat.complete_until));
}

void add_heartbeat_table(Call& call) {
  const HeartbeatRequest request = take_history_options(call);
  change_histories(call, request, [&](const LagHistory& history, const std::string& database, Answer& answer) {
    const std::optional<LagHistory::Options> earlier = history.options();
    const LagHistory::Options options = request.on_top_of(earlier.value_or(LagHistory::Options{}));
    earlier ? history.set_options(options) : history.create(options);
    answer.say(earlier ? fmt::format("The heartbeat tables exist already in {}.", database)
                       : fmt::format("Successfully created the heartbeat tables in {}.", database));
    show_options(options, answer.set("created", !earlier));
  });
}

void alter_heartbeat_table(Call& call) {
  const HeartbeatRequest request = take_history_options(call);
  change_histories(call, request, [&](const LagHistory& history, const std::string& database, Answer& answer) {
    const LagHistory::Options options = request.on_top_of(options_in(history, database));
    history.set_options(options);
    show_options(options, answer.say(fmt::format("Altered the heartbeat tables in {}.", database)));
  });
}

void delete_heartbeat_table(Call& call) {
  change_histories(call, take_database(call),
                   [](const LagHistory& history, const std::string& database, Answer& answer) {
                     const bool existed = history.exists();
                     if (existed) history.drop();
                     answer.say(existed ? fmt::format("Deleted the heartbeat tables in {}.", database)
                                        : fmt::format("{} has no heartbeat tables.", database));
                     answer.set("deleted", existed);
                   });
}

void delete_heartbeat_entry(Call& call) {
  const std::string group = call.in.group_name();
  change_histories(call, take_database(call),
                   [&](const LagHistory& history, const std::string& database, Answer& answer) {
                     if (history.exists()) history.remove_entries(group);
                     answer.say(fmt::format("{} has no heartbeat entries of {} now.", database, to_upper(group)));
                   });
}

void info_heartbeat_table(Call& call) { change_histories(call, take_database(call), show_history); }

void info_heartbeat(Call& call) {
  const HeartbeatRequest request = take_database(call);
  const std::vector<Group> groups = request.replicat ? std::vector{*request.replicat} : call.home().groups();
  if (groups.empty()) call.answer.say("This home has no groups.").begin_list("groups");
  if (!groups.empty()) {
    for_each_group(call, {groups, true}, [&](const Group& group, Answer& answer) {
      const GroupView view = view_of(call.home(), group);
      answer.say(fmt::format("{}: {}", to_string(group), to_string(view.status.state)));
      answer.set("status", to_string(view.status.state)).field("Lag", "lag_seconds", view.lag);
      describe_heartbeat(view, answer);
    });
  }
  const auto keeps_rows = [&](const Group& group) {
    return replicat::target_kind(call.home().read_settings(group.name, group.kind).database).keeps_rows;
  };
  if (!request.replicat || keeps_rows(*request.replicat)) for_each_history(call, request, show_history);
}

}  // namespace redogate::admin
