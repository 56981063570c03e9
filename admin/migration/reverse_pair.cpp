#include "admin/migration/reverse_pair.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "admin/groups/processes.h"
#include "admin/migration/catching_up.h"
#include "admin/migration/turned_rules.h"
#include "common/base/patched_file.h"
#include "common/base/text.h"
#include "common/daemon/credential_store.h"
#include "common/daemon/group_lock.h"
#include "common/params/parser.h"
#include "common/params/settings_file.h"
#include "common/trail/reader.h"
#include "extract/run/extract_group.h"
#include "extract/sources/kinds/source_kinds.h"
#include "replicat/run/replicat_group.h"
#include "replicat/targets/kinds.h"

namespace redogate::admin {
namespace {

constexpr std::uint64_t kReverseTrailFileBytes = 500 * kMiB;

// backext and backrep; after those backext2 and backrep2, and so on.
std::string free_group_suffix(const Home& home) {
  const auto is_taken = [&](const std::string& name) {
    return home.find_group(name) || home.files().exists(home.parameter_file(name));
  };
  for (const char* suffix : {"", "2", "3", "4", "5", "6", "7", "8", "9"}) {
    if (!is_taken(std::string{"backext"} + suffix) && !is_taken(std::string{"backrep"} + suffix)) return suffix;
  }
  throw cannot_reverse("the names from backext to backext9 are taken",
                       "DELETE an earlier reverse pair, and remove its two parameter files.");
}

std::string free_trail(const Home& home) {
  const std::vector<std::string> files = home.files().list(home.resolve("dirdat"));
  for (char letter = 'a'; letter <= 'z'; ++letter) {
    const std::string prefix{'b', letter};
    if (std::ranges::none_of(files, [&](const std::string& file) { return file.starts_with(prefix); }))
      return "./dirdat/" + prefix;
  }
  throw cannot_reverse("the trails from ./dirdat/ba to ./dirdat/bz are taken", "Remove one that nothing reads.");
}

// The statements by which a group logs in, as they are written, so that an alias stays an alias.
std::string login_statements(const Home& home, const Group& group, std::string_view database_keyword) {
  const Path file = home.parameter_file(group.name);
  const std::string content = params::read_settings_file(home.files(), file, params::kLargestFileBytes).value_or("");
  const params::SplitFile split = params::split_statements({home.files(), home.root()}, file.string(), content);
  std::string text;
  for (const params::Statement& statement : split.statements) {
    params::Scanner in{statement};
    if (in.accept("SOURCEDB") || in.accept("TARGETDB")) {
      text += fmt::format("{} {}\n", database_keyword, trim(in.take_rest()));
    } else if (in.accept("USERID") || in.accept("USERIDALIAS") || in.accept("SETENV")) {
      text += fmt::format("{}\n", trim(statement.text));
    }
  }
  return text;
}

std::string encryption_statement(const Settings& extract) {
  const std::string& key = extract.extract.master_key;
  return key.empty() ? "" : fmt::format("ENCRYPTTRAIL KEYNAME {}\n", key);
}

std::string object_statements(const Pairing& pair) {
  std::string text;
  if (pair.of_extract.ddl.filter.asks_for_ddl() || pair.of_replicat.ddl.filter.asks_for_ddl())
    text += "DDL INCLUDE MAPPED\n";
  if (pair.of_extract.large_objects == false || pair.of_replicat.large_objects == false)
    return text + "IGNORELARGEOBJECTS\n";
  return text + (pair.of_extract.large_objects == true ? "GETLARGEOBJECTS\n" : "");
}

void check_may_write(replicat::Target& source, const TurnedRules& rules) {
  for (const auto& [target, table] : rules.source_of) {
    const auto relation = source.inspector().relation(table);
    if (!relation || relation->is_writable) continue;
    throw cannot_reverse(
        fmt::format("the role of SOURCEDB may not change {}", to_string(table)),
        fmt::format("On the source, run GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON ALL TABLES IN SCHEMA {0} TO "
                    "that role, and GRANT SELECT, UPDATE ON ALL SEQUENCES IN SCHEMA {0} TO it.",
                    display_name(table.schema)));
  }
}

void start_group(const Home& home, const Group& group) {
  const Status status = wait_for_start(home, group, launch(home, group));
  if (status.state == RunState::kAbended)
    throw mistake(fmt::format("{} abended: {}", to_string(group), status.problem));
}

}  // namespace

ReversePair::ReversePair(const Pairing& forward, const extract::SourceSnapshot& source)
    : forward_{forward}, home_{forward.home} {
  if (forward.far_extract != nullptr) {
    throw cannot_reverse("REVERSE needs both groups in one home",
                         "Leave it out. After GO, and before the application is let in, stop the replicat, and add an "
                         "extract on the target and a pump the other way.");
  }
  const replicat::TargetKind& kind = replicat::target_kind(forward.of_replicat.database);
  if (!forward.open_target()->inspector().server())
    throw cannot_reverse(fmt::format("no extract can capture from {}", kind.name), "Leave REVERSE out.");
  TurnedRules rules{forward, source};
  const std::string suffix = free_group_suffix(home_);
  extract_.name = "backext" + suffix;
  replicat_.name = "backrep" + suffix;
  trail_ = free_trail(home_);

  const auto head_of = [&](const Group& group, const Group& original, std::string_view database_keyword) {
    return fmt::format("-- Written by CUTOVER, as the way back from {}.\n{} {}\n{}{}",
                       to_string(forward.replicat_group), to_string(group.kind), group.name,
                       login_statements(home_, original, database_keyword), object_statements(forward));
  };
  replicat_text_ = head_of(replicat_, forward.extract_group, "TARGETDB") +
                   (forward.of_replicat.replicat.target.ignores_owners ? "DDLOPTIONS IGNOREOWNERS\n" : "") + rules.maps;
  Settings applying = parsed(replicat_, replicat_text_);
  rules.check_leads_back(applying.replicat);

  const std::string head = head_of(extract_, forward.replicat_group, "SOURCEDB") +
                           encryption_statement(forward.of_extract) + fmt::format("EXTTRAIL {}\n", trail_);
  try {
    const Settings capturing = parsed(extract_, head + rules.tables);
    const auto target = extract::open_snapshot(capturing);
    target->take();
    rules.leave_out_strangers(target->tables());
    extract_text_ = head + choose_way_to_log(head, rules.tables) + rules.tables;
    applying.replicat.target.only_looks = true;
    const replicat::CheckpointKey key{replicat_.name, "", home_.read_globals().checkpoint_table};
    check_may_write(*replicat::open_target(home_, applying, key, nullptr), rules);
  } catch (const Error& error) {
    if (error.code() == Code::kCutover) throw;
    throw cannot_reverse(error.cause(), error.next_step());
  }
}

Settings ReversePair::parsed(const Group& group, const std::string& text) const {
  Settings settings = params::parse_settings({home_.files(), home_.root(), replicat::check_database},
                                             home_.parameter_file(group.name).string(), text, group.name, group.kind);
  settings.database.login = resolve_login(home_, settings.database);
  return settings;
}

// The target's log is read as the source's is, if that works, and else in another way. Trying makes no slot.
std::string ReversePair::choose_way_to_log(const std::string& head, const std::string& rest) const {
  const LogSettings& log = forward_.of_extract.extract.log;
  const std::string unheld = "TRANLOGOPTIONS LOGRETENTION DISABLED\n";
  const std::string held = "TRANLOGOPTIONS LOGRETENTION ENABLED\n";
  const std::string logical = "TRANLOGOPTIONS LOGICAL\n";
  const bool is_held = log.retention || log.logical;
  std::vector<std::string> ways{"", "TRANLOGOPTIONS STREAM\n"};
  if (log.stream) std::ranges::reverse(ways);
  ways.push_back(logical);
  std::optional<Error> first;
  for (const std::string& way : ways) {
    const bool chooses = way != logical && (is_held || log.retention_is_chosen);
    try {
      const Settings settings = parsed(extract_, fmt::format("{}{}{}{}", head, way, chooses ? unheld : "", rest));
      extract::source_kind_for(settings).try_out(home_, settings);
      return way + (chooses ? is_held ? held : unheld : "");
    } catch (const Error& error) {
      if (!first || (way == logical && log.logical)) first = error;
    }
  }
  throw Error{first.value()};
}

void ReversePair::set_up(Instant deadline, const Warn& warn) const {
  const bool was_running = end_process(home_, forward_.replicat_group, Force::kNone);
  try {
    add_and_start(deadline, warn);
  } catch (const Error& error) {
    take_down(warn);
    if (was_running) start_group(home_, forward_.replicat_group);
    throw cannot_reverse(error.cause(), error.next_step());
  }
}

void ReversePair::add_and_start(Instant deadline, const Warn& warn) const {
  FileSystem& files = home_.files();
  // They may have a password.
  files.replace_durably(home_.parameter_file(extract_.name), extract_text_, OpenMode::kReplaceSecret);
  files.replace_durably(home_.parameter_file(replicat_.name), replicat_text_, OpenMode::kReplaceSecret);
  {
    const GroupLock extract_lock{home_, extract_};
    const GroupLock replicat_lock{home_, replicat_};
    const ReadySettings settings{home_, extract_};
    extract::add_extract(home_, settings, {}, warn);
    extract::add_trail(home_, settings, trail_, kReverseTrailFileBytes);
    replicat::add_replicat(home_, replicat_.name, trail_, home_.read_globals().checkpoint_table, {});
  }
  start_group(home_, extract_);
  start_group(home_, replicat_);
  wait_until_target_is_current({home_, replicat_, extract_}, deadline);
}

void ReversePair::take_down(const Warn& warn) const {
  FileSystem& files = home_.files();
  for (const Group& group : {replicat_, extract_}) {
    if (home_.find_group(group.name)) {
      end_process(home_, group, Force::kAfterWait);
      const GroupLock lock{home_, group};
      (group.kind == GroupKind::kExtract ? extract::delete_extract : replicat::delete_replicat)(home_, group.name,
                                                                                                warn);
    }
    files.remove(home_.status_file(group.name));
    remove_patched_file(files, home_.statistics_file(group.name));
    files.remove(home_.parameter_file(group.name));
  }
  const Path path = home_.resolve(trail_);
  for (const std::uint32_t number : trail::list_files(files, path)) files.remove(trail::file_path(path, number));
}

}  // namespace redogate::admin
