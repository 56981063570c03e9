#include "replicat/apply/feeders.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "common/base/text.h"

namespace redogate::replicat {
namespace {

const std::string kMapsScope = "maps";
const std::string kUpgradesScope = "upgraded from 0.1";
const std::string kTruncatesScope = "last truncate";
const std::string kEarlierRows = "earlier rows";
const std::string kTargetsOwn = "made on the target";  // Its note is empty if the table was.

// The words of a feeder's note. The note of a replicat's MAP statements has the database, and then four words for each
// MAP: the schema and table of its source, and those of its target.
enum Word : std::uint8_t { kDatabase, kOwner, kSource, kTop, kId, kWords };

std::string group_of(const std::string& owner) { return owner.substr(0, owner.find(' ')); }
std::string name_of_database(const std::string& database) { return database.substr(database.find(' ') + 1); }

// Whether a MAP from `source` to `target` can yield `name`. All three are schemas, or all are tables.
bool may_become(const NamePattern& source, const NamePattern& target, const std::string& name) {
  if (target.empty() || target.pattern() == "*") return source.matches(name);
  return target.matches(name);
}

}  // namespace

// The notes beside one checkpoint table.
struct Feeders::Book {
  Inspector::OwnTables tables;
  Notes maps;  // Of the replicats that exist.
};

std::string Feeders::scope_of(const TableName& table) const {
  return "feeders of " + to_string(target_.inspector().normal(table));
}

std::string Feeders::name_of(const Flow& flow) const { return notebook_.owner() + ' ' + to_string(flow.source_name()); }

std::string Feeders::database() const {
  return fmt::format("{} {}", router_.environment().system_id, router_.environment().database);
}

bool Feeders::was_upgraded() { return notebook_.find(kUpgradesScope, notebook_.owner()).has_value(); }
void Feeders::forget_upgrade() { notebook_.erase(kUpgradesScope, notebook_.owner()); }

void Feeders::note_maps(bool has_applied) {
  std::vector<std::string> words{database()};
  for (const MapRule& rule : router_.settings().maps) {
    for (const TablePattern* pattern : {&rule.source, &rule.target})
      words.insert(words.end(), {pattern->schema.pattern(), pattern->table.pattern()});
  }
  const auto earlier = notebook_.find(kMapsScope, notebook_.owner());
  if (!earlier && has_applied) notebook_.write(kUpgradesScope, notebook_.owner(), "");
  if (earlier != as_note(words)) notebook_.write(kMapsScope, notebook_.owner(), as_note(words));
}

bool Feeders::has_rows(const TableName& table) {
  if (target_.events() != nullptr) return true;
  const auto relation = target_.inspector().relation(table);
  return relation && (!relation->is_readable || !target_.expect_rows().inspector().is_empty(table));
}

bool Feeders::has_earlier_rows(const TableName& table) {
  const Notes notes = notebook_.read(scope_of(table));
  return notes.empty() || notes.contains(kEarlierRows);
}

void Feeders::note_targets_own(const TableName& table) {
  if (target_.inspector().relation(table) && notebook_.read(scope_of(table)).empty())
    notebook_.write(scope_of(table), kTargetsOwn, has_rows(table) ? "rows" : "");
}

bool Feeders::is_only_targets_own(const TableName& table) {
  const Notes notes = notebook_.read(scope_of(table));
  return notes.size() == 1 && notes.contains(kTargetsOwn);
}

void Feeders::update_others(Route& route) {
  const Instant now = steady_clock();
  if (now < route.others_expire) return;
  route.others_expire = now + std::chrono::seconds{1};
  route.other_share.clear();
  route.other_table.clear();
  for (const Other& other : others(Flow::of(route))) {
    if (other.is_same_table) {
      route.other_share = other.description;
    } else {
      route.other_table = other.description;
    }
  }
}

void Feeders::note(const Flow& flow) {
  const std::string scope = scope_of(flow.target);
  const TableDefinition& source = flow.source;
  const bool is_itself = &flow.source_name() == &source.name;
  const std::string note = as_note({database(), notebook_.owner(), to_string(flow.source_name()),
                                    to_string(source.is_partition() ? source.ancestors.back() : source.name),
                                    is_itself ? std::to_string(source.source_id) : ""});
  const Notes notes = notebook_.read(scope);
  if (const auto found = notes.find(name_of(flow)); found != notes.end() && found->second == note) return;
  if (notes.empty() && target_.events() == nullptr && has_rows(flow.target)) notebook_.write(scope, kEarlierRows, "");
  notebook_.write(scope, name_of(flow), note);
}

bool Feeders::has_fed(const Flow& flow) { return notebook_.find(scope_of(flow.target), name_of(flow)).has_value(); }

std::vector<Feeders::Other> Feeders::others(const Flow& flow, const std::set<TableName>& along) {
  Inspector& inspector = target_.inspector();
  std::vector<Other> found;
  std::vector<TableName> tables{flow.target};
  if (const auto relation = inspector.relation(flow.target))
    tables.insert(tables.end(), relation->same_rows.begin(), relation->same_rows.end());
  const bool has_unrecorded_rows = has_earlier_rows(flow.target);
  if (!notebook_.find(scope_of(flow.target), kTargetsOwn).value_or("").empty()) {
    found.push_back({.description = "the target itself, which had the table before the source",
                     .forgetting = Notebook::erasure(notebook_.tables(), scope_of(flow.target), kTargetsOwn),
                     .is_of_this_replicat = true});
  }

  std::vector<Inspector::OwnTables> all = inspector.tables_of_others(flow.target);
  all.insert(all.begin(), notebook_.tables());
  for (const Inspector::OwnTables& in : all) {
    if (!in.is_readable) {
      found.push_back({"a replicat whose checkpoint is in " + in.checkpoints,
                       fmt::format("GRANT SELECT ON {}, {} TO PUBLIC", in.checkpoints, in.notes)});
      continue;
    }
    Book book{in, notebook_.read(in, kMapsScope)};
    const std::set<std::string> owners = notebook_.checkpoint_owners(in);
    std::erase_if(book.maps, [&](const auto& entry) { return !owners.contains(entry.first); });
    for (const TableName& table : tables) add_feeders(book, flow, table, along, found);
    if (has_unrecorded_rows) add_possible_feeders(book, flow, found);
  }
  if (has_unrecorded_rows || target_.events() != nullptr) {
    for (const std::string& source : router_.other_sources(flow.rule, mapped_name(flow.source, flow.ancestor), along))
      found.push_back({.description = source, .is_of_this_replicat = true});
  }
  return found;
}

void Feeders::add_feeders(const Book& book, const Flow& flow, const TableName& table, const std::set<TableName>& along,
                          std::vector<Other>& found) {
  const TableDefinition& source = flow.source;
  const std::string top = to_string(source.is_partition() ? source.ancestors.back() : source.name);
  for (const auto& [name, note] : notebook_.read(book.tables, scope_of(table))) {
    const std::vector<std::string> words = words_of_note(note);
    if (words.size() < kWords) continue;
    const auto is_it = [&](const TableName& some) { return to_string(some) == words[kSource]; };
    // A table above or below may take other partitions of the same source, which stay apart.
    const bool is_same_table =
        words[kDatabase] == database() &&
        (is_it(flow.source_name()) || words[kId] == std::to_string(source.source_id) ||
         std::ranges::any_of(along, is_it) || (words[kTop] == top && (table != flow.target || flow.ancestor > 0)));
    const bool is_own = words[kOwner] == notebook_.owner();
    const bool is_gone = !is_own && !book.maps.contains(words[kOwner]);
    if (is_same_table && (is_own || is_gone)) continue;
    found.push_back({fmt::format("{} of database {}, through replicat {}", words[kSource],
                                 name_of_database(words[kDatabase]), group_of(words[kOwner])),
                     Notebook::erasure(book.tables, scope_of(table), name), is_own, is_same_table, is_gone});
  }
}

void Feeders::add_possible_feeders(const Book& book, const Flow& flow, std::vector<Other>& found) const {
  const TableName& source = mapped_name(flow.source, flow.ancestor);
  const bool has_schemas = !target_.inspector().normal(flow.target).schema.empty();
  for (const auto& [owner, note] : book.maps) {
    const std::vector<std::string> words = words_of_note(note);
    for (std::size_t first = 1; owner != notebook_.owner() && first + 4 <= words.size(); first += 4) {
      const TablePattern from{NamePattern{words[first]}, NamePattern{words[first + 1]}};
      const TablePattern to{NamePattern{words[first + 2]}, NamePattern{words[first + 3]}};
      if (!may_become(from.table, to.table, flow.target.table) ||
          (has_schemas && !may_become(from.schema, to.schema, flow.target.schema)))
        continue;
      const bool is_same_table = words[kDatabase] == database() && from.matches(source) &&
                                 !funnels(from.table, to.table) && !funnels(from.schema, to.schema);
      // Rows of the same source table are gone from the source too, so they may go here.
      if (is_same_table) continue;
      found.push_back({fmt::format("database {}, as MAP {} of replicat {} allows", name_of_database(words[kDatabase]),
                                   from.text(), group_of(owner)),
                       fmt::format("{}; {}",
                                   target_.notes().insertion(book.tables.notes,
                                                             literal(scope_of(flow.target)) + ", 'no earlier rows', ''",
                                                             IfNoteExists::kKeep),
                                   Notebook::erasure(book.tables, scope_of(flow.target), kEarlierRows))});
    }
  }
}

// A retry has a trail of its own, so only the group can name the replicat.
std::string Feeders::name_of_truncate(const Flow& flow) const {
  return as_note({target_.key().group, database(), std::to_string(flow.source.source_id), to_string(flow.target)});
}

void Feeders::note_truncate(const Flow& flow, Csn transaction) {
  notebook_.write(kTruncatesScope, name_of_truncate(flow),
                  fmt::format("{} {}", transaction.timeline, to_number(transaction.lsn)));
}

Csn Feeders::last_truncate(const Flow& flow) {
  std::istringstream in{notebook_.find(kTruncatesScope, name_of_truncate(flow)).value_or("")};
  std::uint32_t timeline = 0;
  std::uint64_t lsn = 0;
  in >> timeline >> lsn;
  return {timeline, lsn_of_number(lsn)};
}

// Replicats that exist stay on the record, since they do not note a table twice in one run.
void Feeders::note_emptied(const TableName& table) {
  const std::set<std::string> owners = notebook_.checkpoint_owners(notebook_.tables());
  for (const auto& [name, note] : notebook_.read(scope_of(table))) {
    const std::vector<std::string> words = words_of_note(note);
    if (words.size() < kWords || (words[kOwner] != notebook_.owner() && !owners.contains(words[kOwner])))
      notebook_.erase(scope_of(table), name);
  }
}

void Feeders::note_dropped(const TableName& table) {
  for (const auto& [name, note] : notebook_.read(scope_of(table))) notebook_.erase(scope_of(table), name);
}

// A table of MySQL gets another id with its name.
void Feeders::note_moved(const TableName& from, const TableName& to, const ObjectName& source,
                         const ObjectName& renamed) {
  const Notes notes = notebook_.read(scope_of(from));
  note_dropped(from);
  note_dropped(to);
  for (const auto& [name, note] : notes) {
    std::vector<std::string> words = words_of_note(note);
    const bool follows = source.id != renamed.id && words.size() >= kWords && words[kDatabase] == database() &&
                         words[kId] == std::to_string(source.id);
    if (!follows) {
      notebook_.write(scope_of(to), name, note);
      continue;
    }
    words[kSource] = words[kTop] = to_string(renamed.name);
    words[kId] = std::to_string(renamed.id);
    notebook_.write(scope_of(to), words[kOwner] + ' ' + words[kSource], as_note(words));
  }
}

std::string how_to_forget(const Feeders::Other& other) {
  return other.forgetting.empty()
             ? ""
             : fmt::format(" If the table has no such rows, run this on the target: {};", other.forgetting);
}

}  // namespace redogate::replicat
