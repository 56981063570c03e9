#include "extract/sources/postgres_wal/undo/undo.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "extract/sources/postgres_wal/log/open_source.h"
#include "extract/sources/postgres_wal/setup/catalog_snapshot.h"
#include "extract/sources/postgres_wal/undo/logged_changes.h"
#include "extract/sources/postgres_wal/undo/trail_changes.h"

namespace redogate::extract {
namespace {

// The extract's own may be some seconds old, or days if it is stopped.
Dictionary present_dictionary(const Settings& settings, const WalState& state) {
  if (settings.extract.log.archives_only) return dictionary_of(state);
  postgres::Connection connection = connect_to_source(settings.database.login, "rgsci", nullptr);
  check_same_cluster(ask_system_id(connection), state.source, "the source");
  begin_snapshot(connection);
  return read_dictionary(connection, state.source);
}

TableSelection selection_of(const UndoRequest& request) {
  TableSelection selection;
  for (const TablePattern& pattern : request.tables) selection.included.push_back({pattern});
  if (request.tables.empty()) selection.included.push_back({{NamePattern{"*"}, NamePattern{"*"}}});
  for (TableRule& rule : selection.included) rule.toggles.whole_rows_asked_for = true;
  return selection;
}

class Undoing {
 public:
  Undoing(const UndoContext& context, const WalState& state, const UndoRequest& request)
      : context_{context}, state_{state}, request_{request} {}

  void run() {
    check_tables_exist();
    UndoScript from_log{context_};
    const bool log_is_whole = read_log(from_log);
    if (!log_is_whole) {
      const std::string doubt = doubt_about_trail(context_, state_, survey_, dictionary_, chosen_);
      if (!doubt.empty()) from_log.obstacles().add(doubt);
      UndoScript from_trail{context_};
      if (doubt.empty()) read_changes_from_trail(context_, survey_.range, chosen_, from_trail);
      if (doubt.empty() && (from_trail.obstacles().empty() || from_trail.changes() > from_log.changes())) {
        if (!from_trail.obstacles().empty()) from_trail.obstacles().add(from_log.obstacles());
        from_trail.obstacles().add(survey_.obstacles);
        return finish(from_trail, "the trail", false);
      }
    }
    if (!from_log.obstacles().empty()) from_log.obstacles().add(survey_.obstacles);  // The trail names DDL better.
    finish(from_log, "the log", log_is_whole);
  }

 private:
  void check_tables_exist() const {
    const std::vector<ClassRow> classes = dictionary_.classes();
    for (const TablePattern& pattern : request_.tables) {
      if (std::ranges::none_of(classes,
                               [&](const ClassRow& table) { return pattern.matches(dictionary_.name_of(table)); }))
        throw Error{Code::kUndo, fmt::format("the source has no table {}", pattern.text()),
                    "Give the name that it has now."};
    }
  }

  // False if some of the log that it takes is gone.
  bool read_log(UndoScript& script) {
    const Signal no_stop;
    const Settings& settings = context_.settings;
    SourceServer server{settings.database.login, "rgsci", state_.source, no_stop};
    const auto source =
        open_source(context_.home, settings, server, std::min(state_.first_timeline, state_.restart.timeline),
                    state_.progress.read.point());
    const ReadableLog log{*source, state_.source, source->poll(state_.progress.read.end), state_.progress.recent_xid};
    const LogStretch stretch = find_stretch(log, survey_.range, survey_.stop.value_or(log.end));
    if (!stretch.is_whole) {
      script.obstacles().add(
          fmt::format("the log is gone before LSN {}, and more of it is needed", to_string(stretch.from)));
      return false;
    }
    return read_changes_from_log(
        {context_, state_, log, stretch, survey_.range, dictionary_, chosen_, request_.tables.empty()}, script);
  }

  void finish(UndoScript& script, std::string_view origin, bool log_is_whole) const {
    const std::vector<std::string> obstacles = script.obstacles().texts();
    if (script.changes() == 0 && obstacles.empty()) {
      throw Error{Code::kUndo, "no committed transaction that was asked for has changed a row of those tables",
                  "Find the change with DUMP TRAIL. XID takes that of the whole transaction, not of a savepoint."};
    }
    if (!obstacles.empty() && (!request_.may_be_partial || script.changes() == 0)) {
      throw Error{Code::kUndo, "this cannot be taken back: " + join(obstacles, "; "),
                  fmt::format("{}{}",
                              log_is_whole ? ""
                                           : "Name an archive that has the earlier log with TRANLOGOPTIONS "
                                             "ALTARCHIVELOGDEST, or choose less with FROM or TABLE. ",
                              script.changes() == 0
                                  ? "A backup has what was there before."
                                  : fmt::format("Add PARTIAL for a script that takes back the other {} change(s).",
                                                script.changes()))};
    }
    for (const std::string& obstacle : obstacles) context_.warn("not taken back: " + obstacle);
    script.print(dictionary_, chosen_, state_.source.database_name, origin);
  }

  const UndoContext& context_;
  const WalState& state_;
  const UndoRequest& request_;
  Dictionary dictionary_ = present_dictionary(context_.settings, state_);
  TableSelection selection_ = selection_of(request_);
  Relations chosen_{dictionary_, selection_};
  TrailSurvey survey_ = survey_trails(context_, request_, chosen_);
};

}  // namespace

void undo(const UndoContext& context, const WalState& state, const UndoRequest& request) {
  Undoing{context, state, request}.run();
}

}  // namespace redogate::extract
