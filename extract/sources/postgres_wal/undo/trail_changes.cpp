#include "extract/sources/postgres_wal/undo/trail_changes.h"

#include <fmt/core.h>

#include "common/trail/reader.h"
#include "extract/sources/postgres_wal/recovery/scope_mark.h"

namespace redogate::extract {
namespace {

using Event = trail::Reader::Event;

// Returns the first transaction that is past the range, if the trail has one.
std::optional<Lsn> for_each_event(FileSystem& files, const Path& trail, const CommitRange& range,
                                  const std::function<void(const trail::Reader&, Event)>& take) {
  const Csn last = trail::find_last_commit(files, trail);
  trail::Reader reader{files, trail, std::nullopt};
  reader.pass_files_before(trail::find_first_file(files, trail, range));
  for (Event event = reader.next(); event != Event::kDry && reader.transaction().csn <= last; event = reader.next()) {
    if (range.ends_before(reader.transaction())) return reader.transaction().csn.lsn;
    if (range.has(reader.transaction())) take(reader, event);
  }
  return std::nullopt;
}

// From the newest file back, since accidents are mostly recent.
std::optional<Lsn> find_xid(FileSystem& files, const Path& trail, const CommitRange& range) {
  const Csn last = trail::find_last_commit(files, trail);
  for (auto sequences = trail::list_files(files, trail); !sequences.empty(); sequences.pop_back()) {
    trail::Reader reader{files, trail, std::nullopt};
    reader.pass_files_before(sequences.back());
    while (reader.next() != Event::kDry && reader.position().sequence == sequences.back() &&
           reader.transaction().csn <= last) {
      if (range.has(reader.transaction())) return reader.transaction().csn.lsn;
    }
  }
  return std::nullopt;
}

// The first transaction that is whole in what is left of the trail. Nothing if none of it was purged.
std::optional<Transaction> first_after_purge(FileSystem& files, const Path& trail) {
  const auto sequences = trail::list_files(files, trail);
  const auto oldest = sequences.empty() ? std::nullopt : trail::BlockReader::open(files, trail, sequences.front());
  if (!oldest || (oldest->file_header().last_commit == Csn{} && !oldest->file_header().begins_in_transaction))
    return std::nullopt;
  trail::Reader reader{files, trail, std::nullopt};
  for (bool is_whole = !oldest->file_header().begins_in_transaction;;) {
    const Event event = reader.next();
    if (event == Event::kDry) return Transaction{kAfterEveryCsn, 0, Timestamp::max()};
    if (event == Event::kBegin && is_whole) return reader.transaction();
    is_whole |= event == Event::kCommit;
  }
}

bool is_chosen(const TableDefinition& table, const UndoRequest& request, Relations& chosen) {
  const Relation* present = chosen.with_oid(table.source_id);
  const auto is_named = [&](const TableName& name) { return any_matches(request.tables, name); };
  return request.tables.empty() || (present != nullptr && present->role == Relation::Role::kCaptured) ||
         is_named(table.name) || std::ranges::any_of(table.ancestors, is_named);
}

void note_obstacle(const trail::Reader& reader, Event event, const UndoRequest& request, Relations& chosen,
                   Obstacles& obstacles) {
  const auto note = [&](const std::string& what) {
    obstacles.add(fmt::format("transaction {} {}", reader.transaction().xid, what));
  };
  if (event == Event::kChange && reader.change().operation == Operation::kTruncate && !reader.change().reloads &&
      is_chosen(*reader.table(), request, chosen))
    note("truncates " + to_string(reader.table()->name));
  if (event != Event::kObjectChange) return;
  const Ddl* ddl = std::get_if<Ddl>(&reader.object_change());
  if (ddl != nullptr && ddl->effect != DdlEffect::kWrittenByReplicat && is_chosen(ddl->table, request, chosen))
    note("has DDL: " + describe(*ddl));
  if (std::holds_alternative<LargeObjectChange>(reader.object_change()) && request.tables.empty())
    note("changes a large object");
}

bool has_same_columns(const TableDefinition& then, const TableDefinition& now) {
  return std::ranges::equal(then.columns, now.columns, [](const ColumnDefinition& one, const ColumnDefinition& other) {
    return one.number == other.number && one.type == other.type && one.type_name == other.type_name;
  });
}

// The first of the chosen tables that the trail may not have as it is.
std::optional<TableName> table_not_wholly_captured(const Settings& settings, const Dictionary& present,
                                                   const Dictionary& of_extract, Relations& chosen) {
  const ExtractSettings& extract = settings.extract;
  const Relations captured{present, extract.tables};
  const bool is_plain = extract.tables.trails == 1 && extract.excluded_tags.empty() && extract.filter_tables.empty();
  for (const TablePointer& table : chosen.captured_tables()) {
    const ClassRow row = present.find_class(table->source_id).value();
    const TableRule* rule = captured.rule_for(row);
    const auto known = of_extract.find_class(row.oid);
    if (!is_plain || rule == nullptr || !passes_all_as_it_is(*rule) || (known && known->file() != row.file()))
      return table->name;
  }
  return std::nullopt;
}

// The trail has values as text, which a renamed label or a computed rewrite puts out of date.
std::string later_ddl(const UndoContext& context, CommitRange since, Relations& chosen) {
  since.xid.reset();
  since.to = {};
  std::string found;
  for_each_event(context.home.files(), context.trails.front(), since, [&](const trail::Reader& reader, Event event) {
    const Ddl* ddl = event == Event::kObjectChange ? std::get_if<Ddl>(&reader.object_change()) : nullptr;
    if (ddl == nullptr || (ddl->effect != DdlEffect::kRewrite && ddl->effect != DdlEffect::kRespell &&
                           ddl->effect != DdlEffect::kRetypeColumn && !ddl->brings_uncaptured_rows))
      return;
    const Relation* table = chosen.with_oid(ddl->table.source_id);
    if (table == nullptr || table->role == Relation::Role::kCaptured) found = describe(*ddl);
  });
  return found;
}

}  // namespace

TrailSurvey survey_trails(const UndoContext& context, const UndoRequest& request, Relations& chosen) {
  FileSystem& files = context.home.files();
  TrailSurvey survey{request.range, request.range.to.csn, {}};
  CommitRange& range = survey.range;
  try {
    for (const Path& trail : context.trails) {
      if (const auto found = range.xid ? find_xid(files, trail, range) : std::nullopt) {
        range.from = {.csn = found};
        range.to = {.csn = successor(*found)};
        survey.stop = found;
        break;
      }
    }
    for (const Path& trail : range.from.is_set() ? context.trails : std::vector<Path>{}) {
      const auto past = for_each_event(files, trail, range, [&](const trail::Reader& reader, Event event) {
        note_obstacle(reader, event, request, chosen, survey.obstacles);
      });
      if (!survey.stop) survey.stop = past;
    }
  } catch (const Error& error) {
    // The log does without it. If the trail is needed after all, reading it again tells of this.
    if (error.code() != Code::kTrailMissing && error.code() != Code::kTrailDamaged) throw;
  }
  return survey;
}

std::string doubt_about_trail(const UndoContext& context, const WalState& state, const TrailSurvey& survey,
                              const Dictionary& present, Relations& chosen) {
  const CommitRange& range = survey.range;
  if (context.trails.empty() || !range.from.is_set()) return "the trail does not have that transaction";
  if (const auto table = table_not_wholly_captured(context.settings, present, dictionary_of(state), chosen))
    return fmt::format("the trail may not have all of {}", to_string(*table));
  const auto mark = read_scope_mark(context.home, context.settings);
  if (!mark || (range.from.csn ? *range.from.csn < mark->since : *range.from.time < mark->since_time))
    return "the extract did not capture with its present parameters then";

  FileSystem& files = context.home.files();
  const auto first = first_after_purge(files, context.trails.front());
  if (first &&
      (range.from.csn ? *range.from.csn < first->csn.lsn : first->csn == kAfterEveryCsn || !range.begins_after(*first)))
    return "that part of the trail has been purged";
  const Lsn reached =
      std::max(state.progress.read.end, successor(trail::find_last_commit(files, context.trails.front()).lsn));
  if (survey.stop ? *survey.stop > reached : !range.to.time || *range.to.time > state.progress.source_time)
    return "the trail does not reach to the end of that time; give an earlier TO";
  const std::string ddl = later_ddl(context, range, chosen);
  return ddl.empty() ? "" : "the trail's values are from before " + ddl;
}

void read_changes_from_trail(const UndoContext& context, const CommitRange& range, Relations& chosen,
                             UndoScript& script) {
  for_each_event(context.home.files(), context.trails.front(), range, [&](const trail::Reader& reader, Event event) {
    if (event != Event::kChange || reader.change().operation == Operation::kTruncate || reader.change().reloads) return;
    const Relation* present = chosen.with_oid(reader.table()->source_id);
    if (present != nullptr && present->role != Relation::Role::kCaptured) return;
    if (present == nullptr || !has_same_columns(*reader.table(), *present->definition)) {
      return script.obstacles().add(fmt::format("transaction {} changes {}, which has been dropped or altered since",
                                                reader.transaction().xid, to_string(reader.table()->name)));
    }
    Change change = reader.change();
    change.table = present->definition.get();
    script.add(reader.transaction(), change, Xid{static_cast<std::uint32_t>(reader.transaction().xid)});
  });
}

}  // namespace redogate::extract
