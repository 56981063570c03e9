#include "extract/sources/postgres_wal/wal_kind.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "common/params/parameters.h"
#include "extract/sources/postgres_wal/copy/exported_snapshot.h"
#include "extract/sources/postgres_wal/log/archive_source.h"
#include "extract/sources/postgres_wal/log/open_source.h"
#include "extract/sources/postgres_wal/setup/log_hold.h"
#include "extract/sources/postgres_wal/setup/retention.h"
#include "extract/sources/postgres_wal/setup/server_checks.h"
#include "extract/sources/postgres_wal/setup/start_point.h"
#include "extract/sources/postgres_wal/setup/table_checks.h"
#include "extract/sources/postgres_wal/wal_source.h"

namespace redogate::extract {
namespace {

void act_on(const Findings& findings, const std::string& server, const Notify& warn) {
  for (const std::string& warning : findings.warnings) warn(warning);
  if (findings.errors.empty()) return;
  throw Error{Code::kSourceUnfit, fmt::format("{} cannot be captured: {}", server, join(findings.errors, " Also, ")),
              ""};
}

// libpq would take "sqlite:x" or "mysql://x" for the name of a database.
bool names_other_kind(std::string_view database) {
  const std::size_t colon = database.find(':');
  if (colon == std::string_view::npos) return false;
  const std::string_view prefix = database.substr(0, colon);
  return prefix.find('=') == std::string_view::npos && prefix != "postgres" && prefix != "postgresql";
}

void choose_timeline(const Home& home, const Settings& settings, const WalState& state, std::uint32_t timeline) {
  if (!settings.extract.log.archives_only) {
    throw Error{Code::kCommand, "TIMELINE is for an extract with ARCHIVEDLOGONLY; this one follows its server",
                "Point SOURCEDB at the primary that it is to follow."};
  }
  const std::vector<Path> archives = archives_of(home, settings.extract.log);
  const std::set<std::uint32_t> present = list_timelines(home.files(), archives);
  if (const std::uint32_t captured = state.progress.read.timeline; timeline != captured) {
    const LogFolders folders{home.files(), state.source, {}, archives};
    if (!present.contains(timeline) || !folders.read_history(timeline).end_of(captured)) {
      throw Error{Code::kTimeline,
                  fmt::format("the archive has no timeline {} that descends from timeline {}, the one captured",
                              timeline, captured),
                  "See the .history files there, whose names are in hexadecimal."};
    }
  }
  TimelineChoice choice;
  choice.choose(timeline, present);
  write_timeline_choice(home, settings.group, choice);
}

class PhysicalSlots final : public SlotKeeper {
 public:
  std::optional<std::string> slot_of(const Home& home, const std::string& group) const override {
    return physical_slot_of(home, group);
  }
  std::string create_slot(const Home& home, const Settings& settings, const SourceState* state,
                          const std::optional<BrSummary>& br, const Notify& warn) const override {
    if (state == nullptr) return register_slot(home, settings, nullptr, br, warn);
    const WalState added = decode_wal_state(*state);
    return register_slot(home, settings, &added, br, warn);
  }
  std::string drop_slot(const Home& home, const Settings& settings, const SourceState* state) const override {
    if (state == nullptr) return unregister_slot(home, settings, nullptr);
    const WalState added = decode_wal_state(*state);
    return unregister_slot(home, settings, &added);
  }
};

class WalKind final : public SourceKind {
 public:
  bool serves(const Settings& /*settings*/) const override { return true; }
  void check_parameters(params::Draft& draft) const override {
    if (names_other_kind(draft.settings.database.login.database))
      throw draft.error("the source must be PostgreSQL; for a database with a colon in its name, write \"dbname=...\"");
  }

  std::string_view checkpoint_magic() const override { return "RGEXTCHK"; }
  void skip_fixed_state(ByteReader& reader) const override {
    WalState unused;
    read_fixed_state(reader, unused);
  }
  void skip_changing_state(ByteReader& reader) const override {
    WalState unused;
    read_changing_state(reader, unused);
  }
  BrFormat br_format() const override { return wal_br_format(); }

  SourceLabel label(const SourceState& stored) const override;
  SourceFacts describe(const SourceState& stored, Csn startup, const std::optional<BrSummary>& br) const override;
  std::vector<TablePointer> captured_tables(const SourceState& stored, const Settings& settings) const override {
    const Dictionary dictionary = dictionary_of(decode_wal_state(stored));
    return Relations{dictionary, settings.extract.tables}.captured_tables();
  }

  AddedSource add(const Home& home, const Settings& settings, const SourceState* earlier,
                  const Notify& warn) const override;
  std::optional<std::string> alter(const Home& home, const std::string& group, const SourceState& stored,
                                   params::Scanner& in) const override;
  void remove_files(const Home& home, const std::string& group) const override { remove_timeline_choice(home, group); }
  const SlotKeeper* slots() const override { return &slots_; }
  std::optional<LogHold> ask_log_hold(const Home& home, const Settings& settings, const SourceState& stored,
                                      const std::optional<BrSummary>& br) const override {
    return ask_wal_hold(home, settings, decode_wal_state(stored), br);
  }

  std::unique_ptr<Source> open(const SourceContext& context, const SourceState& stored) const override {
    return std::make_unique<WalSource>(context, decode_wal_state(stored));
  }
  std::unique_ptr<SourceSnapshot> open_snapshot(const Settings& settings) const override {
    return std::make_unique<ExportedSnapshot>(settings);
  }

 private:
  PhysicalSlots slots_;
};

SourceLabel WalKind::label(const SourceState& stored) const {
  WalState state;
  ByteReader fixed{*stored.fixed};
  read_fixed_state(fixed, state);
  return {state.source.system_id, state.source.database_name, state.source.major_version, state.instance};
}

SourceFacts WalKind::describe(const SourceState& stored, Csn startup, const std::optional<BrSummary>& br) const {
  const WalState state = decode_wal_state(stored);
  const ReadPosition& read = state.progress.read;
  const bool all_ended = state.oldest_open == read.end;
  return {.startup = state.place_of(startup),
          .recovery = state.place_of({all_ended ? read.timeline : state.restart.timeline, state.oldest_open}),
          .current = state.place_of(read.point()),
          .oldest_needed = state.place_of(state.oldest_log_needed(br)),
          .bounded_recovery = br ? std::optional{state.place_of(read_position_of(*br).point())} : std::nullopt,
          .recovery_time = state.oldest_began,
          .current_time = state.progress.source_time};
}

AddedSource WalKind::add(const Home& home, const Settings& settings, const SourceState* earlier,
                         const Notify& warn) const {
  postgres::Connection connection = connect_to_source(settings.database.login, "rgsci", nullptr);
  const LogSettings& log = settings.extract.log;
  act_on(check_server(connection, home, log, earlier == nullptr), connection.description(), warn);
  if (earlier != nullptr)
    check_same_cluster(ask_system_id(connection), decode_wal_state(*earlier).source, "the source");
  const auto newer_redo = log.retention ? hold_log_from_now(home, settings.group, connection) : std::nullopt;
  WalState state = take_start_point(connection, newer_redo, warn);
  act_on(check_tables(dictionary_of(state), settings.extract.tables), connection.description(), warn);
  if (earlier != nullptr) state.instance = label(*earlier).instance;
  return {encode_wal_state(state), state.restart, {state.first_timeline, state.snapshot.durable_at}};
}

std::optional<std::string> WalKind::alter(const Home& home, const std::string& group, const SourceState& stored,
                                          params::Scanner& in) const {
  if (!in.accept("TIMELINE")) return std::nullopt;
  const auto timeline = static_cast<std::uint32_t>(in.number("TIMELINE", 1, UINT32_MAX));
  in.expect_end();
  choose_timeline(home, home.read_settings(group, GroupKind::kExtract), decode_wal_state(stored), timeline);
  return fmt::format("it reads timeline {}, and passes by the newer ones that the archive has now", timeline);
}

}  // namespace

const SourceKind& postgres_wal_kind() {
  static const WalKind kind{};
  return kind;
}

}  // namespace redogate::extract
