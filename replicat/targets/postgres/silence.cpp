#include "replicat/targets/postgres/silence.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "common/base/text.h"
#include "common/postgres/tables.h"
#include "replicat/targets/interface/object_notes.h"
#include "replicat/targets/postgres/gate.h"

namespace redogate::replicat {
namespace {

// A partition's copy of a trigger is on record under the table that it came from, so there is a row for each above it.
constexpr const char* kFiringQuery = R"(
  WITH tree (id) AS (SELECT $1::pg_catalog.oid UNION SELECT relid::pg_catalog.oid FROM pg_catalog.pg_partition_tree($1::pg_catalog.oid)),
  firing (id, kind, name, mode, home, is_copy) AS (
    SELECT oid, 'TRIGGER', tgname, tgenabled, id, tgparentid <> '0' FROM tree JOIN pg_catalog.pg_trigger ON tgrelid = id
    UNION ALL SELECT oid, 'RULE', rulename, ev_enabled, id, false FROM tree JOIN pg_catalog.pg_rewrite ON ev_class = id)
  SELECT id, kind, name, mode, hn.nspname, h.relname, mn.nspname, m.relname
  FROM firing CROSS JOIN LATERAL (SELECT home UNION SELECT relid::pg_catalog.oid FROM pg_catalog.pg_partition_ancestors(home)
                                  WHERE is_copy) above (maker)
       JOIN pg_catalog.pg_class h ON h.oid = home JOIN pg_catalog.pg_namespace hn ON hn.oid = h.relnamespace
       JOIN pg_catalog.pg_class m ON m.oid = maker JOIN pg_catalog.pg_namespace mn ON mn.oid = m.relnamespace
  WHERE mode = 'A' OR mode = CASE pg_catalog.current_setting('session_replication_role')
                             WHEN 'replica' THEN 'R'::"char" ELSE 'O'::"char" END
  ORDER BY id)";

constexpr const char* kEventTriggerQuery = R"(
  SELECT evtname, evtenabled FROM pg_catalog.pg_event_trigger
  WHERE pg_catalog.pg_has_role(evtowner, 'USAGE') AND (evtenabled = 'A' OR evtenabled =
    CASE pg_catalog.current_setting('session_replication_role') WHEN 'replica' THEN 'R'::"char" ELSE 'O'::"char" END))";

std::string_view enabling(Bytes mode) {
  return mode == "A" ? "ENABLE ALWAYS" : mode == "R" ? "ENABLE REPLICA" : "ENABLE";
}

class SourceObjects {
 public:
  SourceObjects(postgres::Connection& connection, const TableName& notes)
      : connection_{connection}, notes_{notes}, has_notes_{postgres::has_table(connection, notes)} {}

  bool has(const std::string& note) {
    const auto [entry, is_new] = known_.try_emplace(note);
    if (!is_new || !has_notes_) return entry->second;
    const std::string query =
        fmt::format("SELECT FROM {} WHERE scope = $1 AND name = $2 AND value = $3", postgres::quoted_name(notes_));
    return entry->second = connection_.query(query, {kObjectsScope, note, kReplica}).rows() > 0;
  }

 private:
  postgres::Connection& connection_;
  const TableName& notes_;
  bool has_notes_;
  std::map<std::string, bool> known_;
};

Bracket silence_of_event_triggers(postgres::Connection& connection, const TableName* notes) {
  const postgres::Result found = connection.query_often(kEventTriggerQuery);
  Bracket bracket;
  for (int row = 0; row < found.rows(); ++row) {
    if (notes != nullptr &&
        !SourceObjects{connection, *notes}.has(object_note("EVENT TRIGGER", {"", found.text(row, 0)})))
      continue;
    const std::string altering = "ALTER EVENT TRIGGER " + enclose(found.value(row, 0), '"');
    bracket.add(altering + " DISABLE", fmt::format("{} {}", altering, enabling(found.value(row, 1))));
  }
  if (!bracket.empty()) bracket.before.insert(bracket.before.begin(), kCatalogLock);
  return bracket;
}

}  // namespace

void Bracket::add(std::string opening, std::string closing) {
  before.push_back(std::move(opening));
  after.insert(after.begin(), std::move(closing));
}

void Bracket::enclose_in(const Bracket& outer) {
  before.insert(before.begin(), outer.before.begin(), outer.before.end());
  after.insert(after.end(), outer.after.begin(), outer.after.end());
}

void Bracket::open(postgres::Connection& connection) const {
  if (!before.empty()) connection.execute(join(before, "; "));
}

void Bracket::close(postgres::Connection& connection) const {
  if (!after.empty()) connection.execute(join(after, "; "));
}

Silence silence_of_table(postgres::Connection& connection, std::uint32_t table, const TableName& notes) {
  const postgres::Result found = connection.query_often(kFiringQuery, {std::to_string(table)});
  SourceObjects of_source{connection, notes};
  std::set<std::string> all;
  std::set<std::string> silenced;
  Silence silence;
  for (int row = 0; row < found.rows(); ++row) {
    const std::string id = found.text(row, 0);
    all.insert(id);
    const TableName maker{found.text(row, 6), found.text(row, 7)};
    if (!of_source.has(object_note(found.text(row, 1), {maker.schema, found.text(row, 2)}, maker)) ||
        !silenced.insert(id).second)
      continue;
    const std::string altering =
        "ALTER TABLE ONLY " + postgres::quoted_name(TableName{found.text(row, 4), found.text(row, 5)});
    const std::string object = fmt::format("{} {}", found.value(row, 1), enclose(found.value(row, 2), '"'));
    silence.bracket.add(fmt::format("{} DISABLE {}", altering, object),
                        fmt::format("{} {} {}", altering, enabling(found.value(row, 3)), object));
    silence.ids += (silence.ids.empty() ? "" : ",") + id;
  }
  silence.others_fire = silenced.size() < all.size();
  return silence;
}

Bracket silence_of_source_event_triggers(postgres::Connection& connection, const TableName& notes) {
  return silence_of_event_triggers(connection, &notes);
}

Bracket silence_of_all_event_triggers(postgres::Connection& connection) {
  return silence_of_event_triggers(connection, nullptr);
}

// In one string, so that it is one transaction also where none is open.
void execute_unnoticed(postgres::Connection& connection, const std::string& statements) {
  const Bracket silence = silence_of_all_event_triggers(connection);
  connection.execute(fmt::format("{}; {}; {}", join(silence.before, "; "), statements, join(silence.after, "; ")));
}

}  // namespace redogate::replicat
