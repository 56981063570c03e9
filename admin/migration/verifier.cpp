#include "admin/migration/verifier.h"

#include <fmt/core.h>

#include "admin/migration/narrowing.h"
#include "common/trail/reader.h"
#include "replicat/apply/table_creation.h"
#include "replicat/feeds/feed_tables.h"

namespace redogate::admin {
namespace {

using replicat::Route;
using Event = trail::Reader::Event;

bool mirrors(const Toggles& toggles) {
  return toggles.inserts && toggles.updates && toggles.deletes && !toggles.converts();
}

ReplicatSettings without_feeds(ReplicatSettings settings) {
  settings.change_tables.clear();
  for (MapRule& rule : settings.maps) rule.logs.clear();
  return settings;
}

void unsettle(Verdict& verdict, std::string why) {
  verdict.obstacle = std::move(why);
  verdict.is_settled = false;
}

// Calls `take` with each change that the route makes of one.
void for_each_mapped(Route& route, const Change& change, const Transaction& transaction, bool with_filters,
                     const std::function<void(const Change&)>& take) {
  if (!route.mapper) return take(change);
  std::ranges::for_each(route.mapper->map(change, {&transaction}, with_filters).changes, take);
}

}  // namespace

// Takes the source's rows, after the extract's rules, to the scratch table of what the target should have.
class Verifier::Expectations final : public ChangeSink {
 public:
  Expectations(Examined& table, ScratchTable& expected, ScratchTable& filtered)
      : table_{table}, expected_{expected}, filtered_{filtered} {}

  void begin(const Transaction& transaction) override { transaction_ = &transaction; }
  void append(const ObjectChange& /*change*/) override {}
  void commit() override {}
  void append(const Change& change, const TablePointer& /*owner*/) override {
    Change own = change;
    own.table = route->source;
    bool is_expected = false;
    for_each_mapped(*route, own, *transaction_, true,
                    [&](const Change& mapped) { is_expected = expected_.add(*route, mapped.new_image, false); });
    ++table_.verdict.shipped;
    // What a FILTER or a WHERE on the key leaves out may be on the target by another way, as under @RANGE.
    if (!is_expected && route->mapper->has_filter())
      for_each_mapped(*route, own, *transaction_, false,
                      [&](const Change& mapped) { filtered_.add(*route, mapped.new_image, true); });
  }

  Route* route = nullptr;

 private:
  Examined& table_;
  ScratchTable& expected_;
  ScratchTable& filtered_;
  const Transaction* transaction_ = nullptr;
};

Verifier::Verifier(const Pairing& pair, extract::SourceSnapshot& source, const std::vector<TablePattern>& patterns,
                   std::function<void(Lsn)> wait_for_capture)
    : pair_{pair},
      source_{source},
      wait_for_capture_{std::move(wait_for_capture)},
      target_{pair.open_target()},
      settings_{without_feeds(pair.of_replicat.replicat)},
      router_{settings_,
              switches_,
              *target_,
              unused_,
              pair.environment(source),
              replicat::read_special_loads(
                  *target_, trail::read_identity(pair.home.files(), pair.trail).value_or(trail::Identity{}))},
      notebook_{*target_},
      origins_{*target_, notebook_, router_},
      reader_{source.open_reader()} {
  origins_.begin({.csn = {}, .commit_time = wall_clock()});
  source.take();
  check_each_names_a_table(patterns, source);
  loads_ = replicat::Loads::read(*target_, pair.key());
  std::vector<std::pair<const extract::SourceTable*, TablePointer>> tables;
  for (const extract::SourceTable& table : source.tables()) {
    const TablePointer in_trail = pair.in_trail(table, source);
    if (!in_trail) continue;
    const auto destinations = router_.reachable_destinations(*in_trail);
    for (const replicat::Destination& destination : destinations)
      origins_.refuse_onto_itself(*table.definition, destination.name);
    const auto missing =
        std::ranges::find_if(destinations, [&](const auto& some) { return !target_->tables().has_table(some.name); });
    if (missing != destinations.end()) {
      // SQLite gets a table with its first row.
      const bool may_lack_it =
          target_->tables().look_for(missing->name) == replicat::Presence::kToBeCreated && table.pages == 0;
      if (!may_lack_it && is_named(patterns, *table.definition))
        unfit_[to_string(missing->name)] = {.obstacle = "the target has no such table", .is_missing = true};
      continue;
    }
    tables.emplace_back(&table, in_trail);
    replicat::create_tables_for_routes(router_, *target_, in_trail);
    for (const Route& route : router_.routes(in_trail)) {
      if (route.ancestor > 0)
        merged_[route.table->storage] =
            std::max(merged_[route.table->storage], {route.ancestor, to_string(route.table->name)});
    }
  }
  for (const auto& [table, in_trail] : tables) {
    const auto* run = loads_.run_of(in_trail->source_id);
    for (Route& route : router_.routes(in_trail)) {
      add_member(*table, in_trail, route);
      const bool lags =
          run != nullptr && run->state == replicat::Loads::State::kCopied && run->from != target_->read_checkpoint();
      if (lags || (run != nullptr && run->state == replicat::Loads::State::kCopying))
        unfit_[name_of(route)] = {.obstacle = "its load has not caught up yet", .is_settled = false};
    }
  }
  std::erase_if(pairs_, [&](const auto& entry) {
    const bool is_wanted = std::ranges::any_of(
        entry.second.members, [&](const auto& member) { return is_named(patterns, *member.source->definition); });
    if (!is_wanted) unfit_.erase(entry.first);
    if (is_wanted && !entry.second.obstacle.empty()) unfit_[entry.first] = {.obstacle = entry.second.obstacle};
    return !is_wanted || unfit_.contains(entry.first);
  });
  for (auto& [name, table] : pairs_) table.choose_columns();
}

std::string Verifier::name_of(const Route& route) const {
  const auto found = merged_.find(route.table->storage);
  return found == merged_.end() ? to_string(route.table->name) : found->second.second;
}

void Verifier::add_member(const extract::SourceTable& table, const TablePointer& in_trail, Route& route) {
  const TableRule& rule =
      *extract::rule_in_trail(pair_.of_extract.extract.tables, pair_.trail_number, *table.definition);
  const extract::TrailTable trail_table{rule, table.definition, source_.environment()};
  TablePair& pair = pairs_[name_of(route)];
  pair.members.push_back(
      {&table, &route, !trail_table.mapper && !route.mapper && in_trail->columns == table.definition->columns});
  if (!mirrors(rule.toggles) || !mirrors(route.toggles))
    pair.obstacle = "the parameters leave out or convert some operations";
  if ((trail_table.mapper && trail_table.mapper->has_transient_filter()) ||
      (route.mapper && route.mapper->has_transient_filter()))
    pair.obstacle = "a FILTER depends on more than the row";
  if (!table.obstacle.empty()) pair.obstacle = table.obstacle;
}

std::vector<std::string> Verifier::names() const {
  std::vector<std::string> all;
  all.reserve(pairs_.size() + unfit_.size());
  for (const auto& [name, pair] : pairs_) all.push_back(name);
  for (const auto& [name, verdict] : unfit_) all.push_back(name);
  std::ranges::sort(all);
  return all;
}

std::map<std::string, Verdict> Verifier::compare(std::span<const std::string> names, bool repairs) {
  replicat::SqlSession& sql = target_->expect_sql();
  const Csn from = replicat::read_checkpoint(pair_.home, pair_.replicat_group.name).durable.csn;
  source_.take_again();
  wait_for_capture_(source_.snapshot().durable_at);
  const Csn applied = sql.begin_snapshot(repairs);
  std::map<std::string, Verdict> verdicts;
  std::map<std::string, Examined> tables;
  for (const std::string& name : names) {
    if (unfit_.contains(name)) verdicts[name] = unfit_.at(name);
    if (!pairs_.contains(name)) continue;
    const TablePair& pair = pairs_.at(name);  // Reading from it also locks it, so a later TRUNCATE cannot slip past.
    auto in_flight = std::make_unique<ScratchTable>(*target_, fmt::format("redogate_in_flight_{}", tables.size()),
                                                    *pair.target, pair.key);
    tables.emplace(name, Examined{pair, std::move(in_flight)});
  }
  collect_in_flight(std::min(from, applied), applied, tables);
  for (auto& [name, table] : tables) {
    if (table.verdict.is_settled) examine(table, repairs);
    verdicts[name] = std::move(table.verdict);
    sql.execute("DROP TABLE " + table.in_flight->name());
  }
  std::vector<const TableDefinition*> sources;
  for (const auto& [name, table] : tables) {
    for (const TablePair::Member& member : table.pair.members) sources.push_back(member.source->definition.get());
  }
  if (repairs) origins_.note_origins(sources);
  target_->commit();
  return verdicts;
}

void Verifier::collect_in_flight(Csn from, Csn applied, std::map<std::string, Examined>& tables) {
  std::map<std::uint32_t, std::vector<Examined*>> by_source;
  for (auto& [name, table] : tables) {
    for (const TablePair::Member& member : table.pair.members)
      by_source[member.source->definition->source_id].push_back(&table);
  }
  const Csn last = trail::find_last_commit(pair_.home.files(), pair_.trail);
  trail::Reader reader{pair_.home.files(), pair_.trail, from};
  for (Event event = reader.next(); event != Event::kDry && reader.transaction().csn <= last; event = reader.next()) {
    const Transaction& transaction = reader.transaction();
    if (event != Event::kChange && event != Event::kObjectChange) continue;
    const std::uint32_t id =
        event == Event::kChange ? reader.table()->source_id : replicat::table_of(reader.object_change());
    const auto* load = loads_.run_of(id);
    const bool is_on_target = transaction.csn <= applied || (load != nullptr && load->snapshot.shows(transaction));
    if (is_on_target && source_.snapshot().shows(transaction)) continue;
    const bool is_row = event == Event::kChange && reader.change().operation != Operation::kTruncate;
    const auto found = by_source.find(id);
    if (found == by_source.end() ||
        (event == Event::kObjectChange && !std::holds_alternative<Ddl>(reader.object_change())))
      continue;
    if (!is_row) {
      for (Examined* table : found->second) unsettle(table->verdict, "DDL or a TRUNCATE is on its way");
      continue;
    }
    if (std::ranges::none_of(found->second, [](const Examined* table) { return table->verdict.is_settled; })) continue;
    replicat::create_tables_for_routes(router_, *target_, reader.table());
    for (Route& route : router_.routes(reader.table())) {
      const auto table = tables.find(name_of(route));
      if (table == tables.end() || (route.loaded_with != nullptr && route.loaded_with->shows(transaction))) continue;
      for_each_mapped(route, reader.change(), transaction, false, [&](const Change& change) {
        const bool is_lost = change.operation != Operation::kInsert && change.table->old_row == OldRow::kNotLogged;
        for (const Bytes image : {change.old_image, change.new_image}) {
          if (is_lost || (!image.empty() && !table->second.in_flight->add(route, image, true)))
            unsettle(table->second.verdict, "a change is on its way whose row the trail does not identify");
        }
      });
    }
  }
  for (auto& [name, table] : tables) table.in_flight->flush();
}

void Verifier::examine(Examined& table, bool repairs) {
  replicat::SqlSession& sql = target_->expect_sql();
  const TablePair& pair = table.pair;
  Verdict& verdict = table.verdict;
  sql.execute("SAVEPOINT examination");
  try {
    const Suspects suspects = narrow_down(pair, *reader_, sql);
    verdict.rows = suspects.rows;
    if (suspects.are_none) return sql.execute("RELEASE examination");
    ScratchTable expected{*target_, "redogate_expected", *pair.target, pair.mapped};
    ScratchTable filtered{*target_, "redogate_filtered", *pair.target, pair.key};
    Expectations expectations{table, expected, filtered};
    extract::TrailRouter rules{pair_.of_extract.extract.tables, pair_.only_this_trail(expectations),
                               source_.environment(), unused_};
    const Transaction transaction{csn_of_copy(source_.snapshot().durable_at), 0, wall_clock()};
    rules.begin(transaction);
    for (std::size_t index = 0; index < pair.members.size(); ++index) {
      expectations.route = pair.members[index].route;
      reader_->read(*pair.members[index].source, suspects.on_source.empty() ? "" : suspects.on_source[index], rules);
    }
    expected.flush();
    filtered.flush();
    Differences differences{sql, pair, expected, suspects.on_target};
    verdict.rows = std::max(verdict.rows, verdict.shipped);
    verdict.in_flight = differences.excuse(*table.in_flight);
    verdict.filtered = differences.excuse(filtered);
    verdict.differing = differences.count();
    verdict.first = differences.first();
    if (repairs && verdict.differing > 0) {
      differences.repair();
      for (const TablePair::Member& member : pair.members)
        replicat::ask_for_complete_refresh(*target_, member.route->table->name);
    }
    return sql.execute(
        "DROP TABLE redogate_differences; DROP TABLE redogate_expected; DROP TABLE redogate_filtered; RELEASE "
        "examination");
  } catch (const replicat::Refusal& refusal) {
    unsettle(verdict, refusal.sqlstate() == "40001" ? "the replicat kept changing the rows to repair" : refusal.what());
  } catch (const Error& error) {
    if (error.code() != Code::kLoad && error.code() != Code::kVerify) throw;
    unsettle(verdict, std::string{error.cause()});
    reader_ = source_.open_reader();  // It may be in the middle of a COPY.
  }
  sql.execute("ROLLBACK TO examination; RELEASE examination");
}

}  // namespace redogate::admin
