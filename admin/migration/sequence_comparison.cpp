#include "admin/migration/sequence_comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "common/postgres/tables.h"

namespace redogate::admin {
namespace {

using replicat::literal;

// As for the replicat, a column's own sequence comes before one that merely has the name.
constexpr const char* kCounterpartOfSequence = R"(
  SELECT nspname, relname FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
  WHERE relkind = 'S' AND c.oid = coalesce(
    (SELECT min(objid) FROM pg_catalog.pg_depend JOIN pg_catalog.pg_sequence ON seqrelid = objid
     JOIN pg_catalog.pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
     WHERE classid = 'pg_catalog.pg_class'::regclass::oid AND refclassid = classid
       AND refobjid = pg_catalog.to_regclass({1})::oid AND lower(attname::text) = lower({2}) HAVING count(*) = 1),
    pg_catalog.to_regclass({0})::oid))";

struct SequencePair {
  std::int64_t id;
  TableName source;
  TableName target;
  TableName owner{};  // On the target.
  std::string column{};
  bool is_of_table = false;
  bool leaves_gaps = false;
  std::int64_t last = 0;
  bool is_called = false;
  std::int64_t reserved = 0;  // The source may get this far with no further word in its log.
  std::string lag{};          // In words. Empty if the target is not behind.

  std::string title() const { return "SEQUENCE " + to_string(target); }
};

// One that no mapped table uses goes by its own name.
std::vector<replicat::Destination> destinations_by_own_name(const Sides& sides, const TableName& name, bool has_owner) {
  const TableSelection& selection = sides.pair.of_extract.extract.tables;
  const auto names_it = [&](const TableRule& rule) {
    return rule.trail == sides.pair.trail_number && rule.pattern.matches(name);
  };
  if (!sides.options.tables.empty() || (std::ranges::none_of(selection.sequences, names_it) &&
                                        (has_owner || std::ranges::none_of(selection.included, names_it))))
    return {};
  return replicat::destinations_of(sides.settings, {.name = name, .columns = {}});
}

std::vector<SequencePair> list_sequences(const Sides& sides) {
  std::map<std::int64_t, const TableDefinition*> captured;
  for (const extract::SourceTable& table : sides.source.tables())
    captured[table.definition->source_id] = table.definition.get();
  const postgres::TextRows found = sides.source.survey(postgres::Survey::kSequences, {});
  std::vector<SequencePair> all;
  for (auto row = found.begin(); row != found.end();) {
    const std::string& id = row->at(7);
    const TableName name{row->at(0), row->at(1)};
    const bool has_owner = !row->at(6).empty();
    const bool leaves_gaps = row->at(2) != "1" && row->at(2) != "-1";
    const bool is_left_out = sides.is_excluded(name) || any_matches(sides.settings.excluded, name) ||
                             any_matches(sides.pair.of_extract.extract.tables.excluded, name);
    std::set<TableName> seen;
    const auto add = [&](const replicat::Destination& destination, std::string column, bool is_of_table) {
      const TableName target = sides.router.target_name({ObjectName::Kind::kSequence, name}, destination.rule);
      if (!is_left_out && !sides.is_excluded(target) && seen.insert(target).second)
        all.push_back({std::stoll(id), name, target, destination.name, std::move(column), is_of_table, leaves_gaps});
    };
    for (; row != found.end() && row->at(7) == id; ++row) {
      if (row->at(3).empty()) continue;
      const auto known = captured.find(std::stoll(row->at(3)));
      const TableDefinition table =
          known != captured.end() ? *known->second : TableDefinition{{row->at(4), row->at(5)}, {}};
      if (!is_named(sides.options.tables, table) || sides.is_excluded(table)) continue;
      for (const replicat::Destination& destination : sides.destinations_of(table)) {
        if (!sides.is_excluded(destination.name)) add(destination, row->at(6), true);
      }
    }
    for (const replicat::Destination& destination : destinations_by_own_name(sides, name, has_owner))
      add(destination, "", false);
  }
  return all;
}

// False if the target has none.
bool find_counterpart(const Sides& sides, SequencePair& sequence) {
  const auto found = sides.sql().query(
      fmt::format(fmt::runtime(kCounterpartOfSequence), literal(postgres::quoted_name(sequence.target)),
                  literal(postgres::quoted_name(sequence.owner)), literal(sequence.column)));
  if (!found.empty()) sequence.target = {found[0][0], found[0][1]};
  return !found.empty();
}

void read_source_sequence(const Sides& sides, SequencePair& sequence) {
  const std::vector<std::string> state = sides.source.survey(postgres::Survey::kSequenceState, {sequence.id}).at(0);
  sequence.last = std::stoll(state.at(0));
  sequence.is_called = state.at(1) == "t";
  sequence.reserved = std::stoll(state.at(2));
}

void measure_lag(const Sides& sides, SequencePair& sequence) {
  const auto found =
      sides.sql().query(fmt::format("SELECT {0}, sign(seqincrement::numeric) * ({0} - '{1}') < '{2}' FROM {3} q, "
                                    "pg_catalog.pg_sequence WHERE seqrelid = q.tableoid",
                                    "(last_value::numeric + (seqincrement * is_called::int)::numeric)", sequence.last,
                                    sequence.is_called ? 1 : 0, postgres::quoted_name(sequence.target)));
  sequence.lag.clear();
  if (found.at(0)[1] != "t") return;
  sequence.lag = fmt::format("is behind: its next number is {}, and the source {} {}", found[0][0],
                             sequence.is_called ? "has reached" : "goes on with", sequence.last);
}

void advance_sequence(const Sides& sides, const SequencePair& sequence) {
  sides.sql().execute(sides.sql().dialect().begin_durably());
  try {
    sides.target->sequences()->set_sequence({sequence.source, {}, sequence.reserved, sequence.is_called},
                                            sequence.target, {});
  } catch (...) {
    sides.target->roll_back();
    throw;
  }
  sides.target->commit();
}

}  // namespace

// A sequence is outside all snapshots. The source's is read first, and the target then gets the time to pass that
// value.
Findings compare_sequences(Sides& sides, Rendezvous& rendezvous) {
  constexpr int kMostWaits = 3;
  Findings findings;
  std::vector<SequencePair> behind;
  const auto attempt = [&](const SequencePair& sequence, std::string_view failure, const std::function<void()>& work) {
    const auto obstacle = obstacle_to(work);
    if (obstacle) findings.add({sequence.title(), fmt::format("{}: {}", failure, *obstacle)});
    return !obstacle;
  };
  const bool interleaves = looks_two_way(sides.pair);
  for (SequencePair& sequence : list_sequences(sides)) {
    if (sides.origins.is_two_way() || (interleaves && sequence.leaves_gaps)) {
      findings.add({sequence.title(), "is each site's own, as the pair is two-way", Finding::Weight::kPasses});
      continue;
    }
    attempt(sequence, "is not compared", [&] {
      if (!find_counterpart(sides, sequence)) {
        // Whether a table ought to have one is a matter of the schema.
        if (!sequence.is_of_table) findings.add({sequence.title(), "is missing"});
        if (sequence.is_of_table && !sides.options.compares_schema)
          findings.add({sequence.title(), "is missing", Finding::Weight::kPasses});
        return;
      }
      ++findings.compared;
      read_source_sequence(sides, sequence);
      measure_lag(sides, sequence);
      if (!sequence.lag.empty()) behind.push_back(sequence);
    });
  }
  for (int waits = 0; waits < kMostWaits && !behind.empty() && rendezvous.can_wait(); ++waits) {
    rendezvous.begin_round(true);
    for (SequencePair& sequence : behind) {
      if (!attempt(sequence, "is not compared", [&] { measure_lag(sides, sequence); })) sequence.lag.clear();
    }
    std::erase_if(behind, [](const SequencePair& sequence) { return sequence.lag.empty(); });
  }
  for (SequencePair& sequence : behind) {
    const std::string lag = sequence.lag;
    const auto repair = [&] {
      advance_sequence(sides, sequence);
      measure_lag(sides, sequence);
    };
    if (!sides.options.repairs || attempt(sequence, "is behind, and not repaired", repair))
      findings.add(
          {sequence.title(), lag, sequence.lag.empty() ? Finding::Weight::kRepaired : Finding::Weight::kFails});
  }
  return findings;
}

}  // namespace redogate::admin
