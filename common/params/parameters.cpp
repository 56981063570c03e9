#include "common/params/parameters.h"

#include <fmt/core.h>

#include <array>

#include "common/base/text.h"

namespace redogate::params {
namespace {

Error unsupported(Scanner& in, std::string_view parameter, std::string_view supported) {
  if (in.peek_keyword().empty()) return in.unexpected(fmt::format("the end of the {} statement", parameter));
  return in.error(fmt::format("{} is not an option of {} that this version supports{}{}", in.peek_keyword(), parameter,
                              supported.empty() ? "" : "; it has ", supported));
}

void parse_credentials(Scanner& in, Draft& draft) {
  draft.settings.login.user = in.word("a user's name");
  if (in.accept("PASSWORD")) draft.settings.login.password = in.word("a password");
  // Not expect_end(), which would show what may be the rest of a password.
  if (!in.at_end()) throw in.error("expected nothing more; put a password with blanks or commas in quotes");
}

void parse_database(Scanner& in, Draft& draft) {
  if (equal_ignoring_case(in.peek_keyword(), "USERIDALIAS") || equal_ignoring_case(in.peek_keyword(), "LIBFILE")) {
    throw in.error(fmt::format("{} is not supported by this version: give a connection string", in.peek_keyword()));
  }
  const Place start = in.place();
  draft.settings.login.database = in.word("a connection string in quotes, or a database's name");
  if (draft.settings.login.database.empty()) throw in.error(start, "the connection string is empty");
  if (in.accept("USERID")) return parse_credentials(in, draft);
  if (!in.at_end()) throw in.error("expected USERID or nothing more; put a connection string in quotes");
}

void parse_trail(Scanner& in, Draft& draft) {
  if (!draft.settings.extract.trail.empty()) throw in.error("this version writes one EXTTRAIL for each extract");
  draft.settings.extract.trail = in.trail_name();
}

void parse_table(Scanner& in, Draft& draft) {
  draft.settings.extract.tables.included.push_back(in.source_table());
  if (!in.at_end()) throw unsupported(in, "TABLE", "");
}

void parse_bounded_recovery(Scanner& in, Draft& draft) {
  BoundedRecoverySettings& recovery = draft.settings.extract.bounded_recovery;
  do {
    if (in.accept("BRINTERVAL")) {
      recovery.interval = in.duration("BRINTERVAL", kShortestBrInterval, kLongestBrInterval);
    } else if (in.accept("BRDIR")) {
      recovery.folder = in.path("a folder");
    } else if (in.accept("BROFF")) {
      recovery.enabled = false;
    } else {
      throw unsupported(in, "BR", "BRINTERVAL, BRDIR and BROFF");
    }
  } while (!in.at_end());
}

void parse_cache(Scanner& in, Draft& draft) {
  CacheSettings& cache = draft.settings.extract.cache;
  do {
    if (in.accept("CACHESIZE")) {
      cache.memory_bytes = in.size("CACHESIZE", "64KB", "1024GB");
    } else if (in.accept("CACHEDIRECTORY")) {
      cache.folder = in.path("a folder");
      cache.disk_bytes.reset();
      if (in.at_number()) cache.disk_bytes = in.size("CACHEDIRECTORY", "1MB", "1048576GB");
    } else {
      throw unsupported(in, "CACHEMGR", "CACHESIZE and CACHEDIRECTORY");
    }
  } while (!in.at_end());
}

void parse_log_options(Scanner& in, Draft& draft) {
  LogSettings& log = draft.settings.extract.log;
  do {
    const Place start = in.place();
    if (in.accept("ALTARCHIVELOGDEST")) {
      log.archives.push_back(in.path("a folder"));
    } else if (in.accept("ALTLOGDEST")) {
      log.online_folder = in.path("a folder");
    } else if (in.accept("ARCHIVEDLOGONLY")) {
      log.archives_only = true;
    } else if (in.accept("STREAM")) {
      log.stream = true;
    } else if (in.accept("LOGRETENTION")) {
      log.retention = in.accept("ENABLED");
      if (!log.retention && !in.accept("DISABLED")) throw in.unexpected("ENABLED or DISABLED");
    } else {
      throw unsupported(in, "TRANLOGOPTIONS", "ALTARCHIVELOGDEST, ALTLOGDEST, ARCHIVEDLOGONLY, STREAM and LOGRETENTION");
    }
    if (int{log.archives_only} + int{log.stream} + int{!log.online_folder.empty()} > 1) {
      throw in.error(start, "ALTLOGDEST, ARCHIVEDLOGONLY and STREAM each say where the newest log is: keep one");
    }
    if (log.archives_only && log.retention) {
      throw in.error(start, "LOGRETENTION needs a connection to the source, and ARCHIVEDLOGONLY makes none");
    }
  } while (!in.at_end());
}

void parse_long_transactions(Scanner& in, Draft& draft) {
  LongTransactionSettings& warnings = draft.settings.extract.long_transactions;
  warnings.age = in.duration("WARNLONGTRANS", "1S", "365D");
  warnings.check_interval = in.accept("CHECKINTERVAL")
                                ? in.duration("CHECKINTERVAL", "1S", "365D")
                                : std::min(warnings.age, LongTransactionSettings{}.check_interval);
}

bool accept_toggle(Scanner& in, std::string_view name, bool& toggle) {
  const bool on = in.accept(name);
  if (!on && !in.accept(fmt::format("NO{}", name))) return false;
  toggle = on;
  return true;
}

void parse_map(Scanner& in, Draft& draft) {
  const Place start = in.place();
  MapRule rule{.source = in.source_table(), .target = {}, .policy = draft.toggles};
  while (!in.at_end()) {
    if (rule.target.table.empty() && in.accept("TARGET")) {
      rule.target = in.target_table();
    } else if (!accept_toggle(in, "HANDLECOLLISIONS", rule.policy.handle_collisions) &&
               !accept_toggle(in, "INSERTMISSINGUPDATES", rule.policy.insert_missing_updates)) {
      if (rule.target.table.empty()) throw in.unexpected("TARGET");
      throw unsupported(in, "MAP", "[NO]HANDLECOLLISIONS and [NO]INSERTMISSINGUPDATES");
    }
  }
  if (rule.target.table.empty()) throw in.error(start, fmt::format("MAP {} has no TARGET", rule.source.text()));
  draft.settings.replicat.maps.push_back(std::move(rule));
}

void parse_discard_file(Scanner& in, Draft& draft) {
  constexpr std::uint64_t kMostMegabytes = 1 << 20;
  DiscardSettings& discards = draft.settings.replicat.discards = {.path = in.word("a file")};
  while (!in.at_end()) {
    if (in.accept("APPEND")) {
      discards.purge = false;
    } else if (in.accept("PURGE")) {
      discards.purge = true;
    } else if (in.accept("MEGABYTES")) {
      discards.most_bytes = in.number("MEGABYTES", 1, kMostMegabytes) * kMiB;
    } else if (in.accept("MAXBYTES")) {
      discards.most_bytes = in.number("MAXBYTES", 1, kMostMegabytes * kMiB);
    } else {
      throw in.unexpected("APPEND, PURGE, MEGABYTES or MAXBYTES");
    }
  }
}

template <bool CollisionPolicy::* Toggle, bool On>
void set_toggle(Scanner& /*in*/, Draft& draft) {
  draft.toggles.*Toggle = On;
}

constexpr auto kExtract = GroupKind::kExtract;
constexpr auto kReplicat = GroupKind::kReplicat;
constexpr auto kBoth = std::nullopt;

constexpr auto kParameters = std::to_array<Parameter>({
    {"CHECKPARAMS", kBoth, [](Scanner&, Draft& draft) { draft.settings.check_only = true; }},
    {"USERID", kBoth, parse_credentials, true},

    {"SOURCEDB", kExtract, parse_database, true},
    {"EXTTRAIL", kExtract, parse_trail},
    {"TABLE", kExtract, parse_table},
    {"TABLEEXCLUDE", kExtract,
     [](Scanner& in, Draft& draft) { draft.settings.extract.tables.excluded.push_back(in.source_table()); }},
    {"BR", kExtract, parse_bounded_recovery},
    {"CACHEMGR", kExtract, parse_cache},
    {"TRANLOGOPTIONS", kExtract, parse_log_options},
    {"WARNLONGTRANS", kExtract, parse_long_transactions},

    {"TARGETDB", kReplicat, parse_database, true},
    {"MAP", kReplicat, parse_map},
    {"MAPEXCLUDE", kReplicat,
     [](Scanner& in, Draft& draft) { draft.settings.replicat.excluded.push_back(in.source_table()); }},
    {"HANDLECOLLISIONS", kReplicat, set_toggle<&CollisionPolicy::handle_collisions, true>},
    {"NOHANDLECOLLISIONS", kReplicat, set_toggle<&CollisionPolicy::handle_collisions, false>},
    {"INSERTMISSINGUPDATES", kReplicat, set_toggle<&CollisionPolicy::insert_missing_updates, true>},
    {"NOINSERTMISSINGUPDATES", kReplicat, set_toggle<&CollisionPolicy::insert_missing_updates, false>},
    {"DISCARDFILE", kReplicat, parse_discard_file},
    {"BATCHSQL", kReplicat, [](Scanner&, Draft& draft) { draft.settings.replicat.batch_sql = true; }},
    {"NOBATCHSQL", kReplicat, [](Scanner&, Draft& draft) { draft.settings.replicat.batch_sql = false; }},
    {"GROUPTRANSOPS", kReplicat,
     [](Scanner& in, Draft& draft) {
       draft.settings.replicat.group_operations = in.number("GROUPTRANSOPS", 1, 1'000'000);
     }},
});

constexpr auto kUnsupported = std::to_array<std::string_view>({"ALLOWDUPTARGETMAP",
                                                               "APPLY_PARALLELISM",
                                                               "ASSUMETARGETDEFS",
                                                               "CHECKPOINTSECS",
                                                               "COMMIT_SERIALIZATION",
                                                               "DBOPTIONS",
                                                               "DDL",
                                                               "DDLERROR",
                                                               "DDLOPTIONS",
                                                               "DEFERAPPLYINTERVAL",
                                                               "DISCARDROLLOVER",
                                                               "ENCRYPTTRAIL",
                                                               "EXTFILE",
                                                               "GETDELETES",
                                                               "GETENV",
                                                               "GETINSERTS",
                                                               "GETTRUNCATES",
                                                               "GETUPDATEBEFORES",
                                                               "GETUPDATES",
                                                               "IGNOREDELETES",
                                                               "IGNOREINSERTS",
                                                               "IGNORETRUNCATES",
                                                               "IGNOREUPDATES",
                                                               "INCLUDE",
                                                               "INSERTALLRECORDS",
                                                               "LOGALLSUPCOLS",
                                                               "MACRO",
                                                               "OBEY",
                                                               "PASSTHRU",
                                                               "REPERROR",
                                                               "REPORT",
                                                               "REPORTCOUNT",
                                                               "REPORTROLLOVER",
                                                               "RMTHOST",
                                                               "RMTTRAIL",
                                                               "SCHEMAEXCLUDE",
                                                               "SEQUENCE",
                                                               "SETENV",
                                                               "SOURCEDEFS",
                                                               "SOURCEISTABLE",
                                                               "SPECIALRUN",
                                                               "SQLEXEC",
                                                               "USERIDALIAS",
                                                               });

}  // namespace

std::span<const Parameter> parameters() { return kParameters; }
std::span<const std::string_view> unsupported_parameters() { return kUnsupported; }

}  // namespace redogate::params
