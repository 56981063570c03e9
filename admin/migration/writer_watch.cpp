#include "admin/migration/writer_watch.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "admin/migration/catching_up.h"
#include "common/base/text.h"
#include "common/trail/reader.h"

namespace redogate::admin {
namespace {

constexpr std::size_t kMostWritesNamed = 10;

void add_sign(std::vector<Error>& signs, std::string_view what, std::vector<std::string> items,
              std::string_view next_step = "Stop whatever writes to the source, and run CUTOVER again.") {
  if (items.empty()) return;
  if (items.size() > kMostWritesNamed) {
    items.resize(kMostWritesNamed);
    items.emplace_back("and more");
  }
  signs.emplace_back(Code::kCutover, fmt::format("{}: {}", what, join(items, "; ")), next_step);
}

// Empty for what is no write of an application's. Sequences are compared directly.
std::string subject_of(const ObjectChange& change) {
  if (std::holds_alternative<LargeObjectChange>(change)) return "large objects";
  const auto* ddl = std::get_if<Ddl>(&change);
  return ddl == nullptr || ddl->effect == DdlEffect::kWrittenByReplicat ? "" : describe(*ddl);
}

}  // namespace

bool is_excluded(const std::vector<TablePattern>& excluded, const SequenceValue& sequence) {
  return any_matches(excluded, sequence.name) ||
         (!sequence.owner.columns.empty() && is_left_out(excluded, sequence.owner, {}));
}

WriterWatch::WriterWatch(const Pairing& pair, extract::SourceSnapshot& source, std::vector<TablePattern> excluded,
                         bool with_sequences)
    : pair_{pair},
      source_{source},
      excluded_{std::move(excluded)},
      with_sequences_{with_sequences},
      in_trail_at_start_{trail::find_last_commit(pair.home.files(), pair.trail)},
      start_{source.flush_log()} {
  source_.take();
}

void WriterWatch::note_what_is_not_logged() {
  sequences_ = read_sequences();
  for (const extract::SourceTable& table : source_.tables()) {
    const TablePointer in_trail = table.is_unlogged ? pair_.in_trail(table, source_) : nullptr;
    if (!in_trail) continue;
    const std::vector<replicat::Destination> destinations =
        replicat::destinations_of(pair_.of_replicat.replicat, *in_trail);
    if (!destinations.empty() && !is_left_out(excluded_, *table.definition, destinations))
      unlogged_.emplace_back(&table, source_.change_mark(table));
  }
}

std::vector<SequenceValue> WriterWatch::read_sequences() {
  if (!with_sequences_) return {};
  std::vector<SequenceValue> all = source_.exact_sequences();
  std::erase_if(all, [&](const SequenceValue& sequence) { return is_excluded(excluded_, sequence); });
  return all;
}

std::vector<Error> WriterWatch::check(Instant deadline) {
  std::vector<Error> signs;
  add_sign(signs, "the source has writers", source_.open_writers(),
           "Have them commit or roll back, stop whatever writes to the source, and run CUTOVER again.");
  if (!signs.empty()) return signs;
  if (position_ == Lsn{}) note_what_is_not_logged();  // Only now, as a writer's lock would hold that up.
  position_ = wait_until_target_is_current(pair_, deadline);
  add_sign(signs, "changes were committed after CUTOVER began", captured_since_start());
  add_sign(signs, "sequences have moved since CUTOVER began", moved_sequences());
  add_sign(signs, "unlogged tables have changed since CUTOVER began", changed_unlogged_tables());
  return signs;
}

std::vector<std::string> WriterWatch::moved_sequences() {
  std::map<TableName, std::pair<std::int64_t, bool>> before;
  for (const SequenceValue& sequence : sequences_) before[sequence.name] = {sequence.value, sequence.is_called};
  std::vector<std::string> moved;
  for (const SequenceValue& now : read_sequences()) {
    if (before[now.name] != std::pair{now.value, now.is_called}) moved.push_back(to_string(now.name));
  }
  return moved;
}

std::vector<std::string> WriterWatch::changed_unlogged_tables() {
  std::vector<std::string> changed;
  for (const auto& [table, mark] : unlogged_) {
    if (source_.change_mark(*table) != mark) changed.push_back(to_string(table->definition->name));
  }
  return changed;
}

std::vector<std::string> WriterWatch::captured_since_start() const {
  using Event = trail::Reader::Event;
  const Csn last = trail::find_last_commit(pair_.home.files(), pair_.trail);
  if (last.lsn < start_) return {};
  std::set<std::string> subjects;
  trail::Reader reader{pair_.home.files(), pair_.trail, in_trail_at_start_};
  for (Event event = reader.next(); event != Event::kDry && reader.transaction().csn <= last; event = reader.next()) {
    if (reader.transaction().csn.lsn < start_) continue;
    if (event == Event::kChange) subjects.insert(to_string(reader.table()->name));
    if (event == Event::kObjectChange) subjects.insert(subject_of(reader.object_change()));
    if (subjects.size() > kMostWritesNamed + 1) break;
  }
  subjects.erase("");
  return {subjects.begin(), subjects.end()};
}

}  // namespace redogate::admin
