#include "replicat/apply/origin_guard.h"

#include <fmt/core.h>

#include <algorithm>

namespace redogate::replicat {
namespace {

const std::string kTwoWay = "two-way";
constexpr std::chrono::minutes kMostClockSkew{10};

bool is_among(const std::set<Origin::Object>& objects, const TableName& name, std::uint64_t id) {
  const auto named = objects.lower_bound({name});
  if (named != objects.end() && named->name == name) return true;
  return id != 0 && std::ranges::count(objects, id, &Origin::Object::id) != 0;
}

void add_with_ancestors(const TableDefinition& table, std::set<Origin::Object>& objects, const TableName& into = {}) {
  objects.insert({table.name, table.source_id, into});
  for (const TableName& above : table.ancestors) objects.insert({above, 0, into});
}

std::string number_of(Timestamp time) { return std::to_string(time.time_since_epoch().count()); }
Timestamp time_of(const std::string& number) { return Timestamp{Duration{std::strtoll(number.c_str(), nullptr, 10)}}; }

std::string early_note_of(const TableName& table) { return as_note({"early", table.schema, table.table}); }

}  // namespace

OriginGuard::OriginGuard(Target& target, Notebook& notebook, const Router& router)
    : target_{target},
      notebook_{notebook},
      router_{router},
      scope_{"origins of " + notebook.owner()},
      server_{target.inspector().server()} {
  if (!server_) return;
  for (const auto& [name, note] : notebook_.read(scope_)) {
    const std::vector<std::string> words = words_of_note(name);
    if (name == kTwoWay) {
      is_two_way_ = true;
      two_way_since_ = time_of(note);
    }
    if (words.size() == 3 && words[0] == "early") early_.insert({words[1], words[2]});
    if (words.size() == 2 && words[0] == "start") starts_[time_of(words[1])] = note == "target";
    if (words.size() == 2 && words[0] == "system") system_ids_.insert(std::strtoull(words[1].c_str(), nullptr, 10));
    if (words.size() == 3 && words[0] == "unchecked") unchecked_.insert({words[1], words[2]});
    if (words.size() == 3 && words[0] == kTwoWay)
      two_way_tables_.insert(
          {{words[1], words[2]}, static_cast<std::uint32_t>(std::strtoul(note.c_str(), nullptr, 10))});
  }
  if (system_ids_.insert(server_->system_id).second)
    notebook_.write(scope_, as_note({"system", std::to_string(server_->system_id)}), "");
  if (starts_.emplace(server_->started, true).second)
    notebook_.write(scope_, as_note({"start", number_of(server_->started)}), "target");
}

Timestamp OriginGuard::start_of_source(const Transaction& transaction) const {
  const bool is_copy = transaction.server_started == Timestamp{};
  return is_copy ? router_.environment().server_started : transaction.server_started;
}

std::uint64_t OriginGuard::system_id_of_source(const Transaction& transaction) const {
  const Environment& source = router_.environment();
  if (transaction.upgraded_system_id != 0) return transaction.upgraded_system_id;
  const bool is_copy = transaction.server_started == Timestamp{} && source.present_system_id != 0;
  return is_copy ? source.present_system_id : source.system_id;
}

Origin OriginGuard::source_of(const Transaction& transaction) const {
  return {system_id_of_source(transaction),
          router_.environment().database,
          start_of_source(transaction),
          without_earlier_timelines(transaction.csn, transaction.earlier_timelines),
          transaction.xid,
          transaction.commit_time};
}

std::optional<bool> OriginGuard::is_known_as_target(std::uint64_t system_id, const std::string& database,
                                                    Timestamp started) const {
  if (!server_ || (!system_ids_.contains(system_id) && server_->system_id != 0) || !server_->has(database))
    return false;
  const auto known = starts_.find(started);
  return known == starts_.end() ? std::nullopt : std::optional{known->second};
}

bool OriginGuard::is_target(const Origin& origin) {
  const Timestamp started = origin.server_started;
  if (const auto known = is_known_as_target(origin.system_id, origin.database, started)) return *known;
  const Inspector::Server& server = server_.value();
  if (origin.system_id != server.system_id && server.system_id != 0) {
    // It is from before pg_upgrade, which goes back to timeline 1; unless the target was restored from its dump.
    Origin upgraded = origin;
    upgraded.csn.timeline = 1;
    return origin.commit_time < server.started && target_.inspector().may_have_committed(upgraded);
  }
  const bool ran_beside = started != Timestamp{} && std::max(started, origin.commit_time) > server.started;
  if (ran_beside) notebook_.write(scope_, as_note({"start", number_of(started)}), "other");
  const bool is_it = !ran_beside && server.system_id != 0 && !router_.settings().target.is_a_clone &&
                     target_.inspector().may_have_committed(origin);
  if (origin.xid != 0 || ran_beside) starts_[started] = is_it;
  return is_it;
}

void OriginGuard::begin(const Transaction& transaction) {
  if (const Environment& source = router_.environment(); server_ && server_->has(source.database)) {
    const auto known =
        is_known_as_target(system_id_of_source(transaction), source.database, start_of_source(transaction));
    source_is_target_ = known.has_value() ? *known : is_target(source_of(transaction));
  }
  if (transaction.origins == origins_in_hand_) return;
  origins_in_hand_ = transaction.origins;
  came_from_.clear();
  has_been_here_ = false;
  sites_ = 0;
  for (Origin& origin : decode_origins(transaction.origins)) {
    sites_ = sites_ * 31 +
             std::hash<std::string>{}(encode_origins({{origin.system_id, origin.database, origin.server_started}}));
    if (!is_target(origin)) continue;
    has_been_here_ = true;
    committed_here_ = origin.commit_time;
    came_from_.merge(origin.objects);
  }
}

bool OriginGuard::learn_from(const Transaction& transaction) {
  if (transaction.origins.empty()) return false;
  begin(transaction);
  for (const Origin::Object& table : came_from_) {
    if (two_way_tables_.insert({table.name, table.id}).second)
      notebook_.write(scope_, as_note({kTwoWay, table.name.schema, table.name.table}), std::to_string(table.id));
  }
  if (!has_been_here_ || source_is_target_ || is_two_way_) return false;
  two_way_since_ = wall_clock();
  notebook_.write(scope_, kTwoWay, number_of(two_way_since_));
  is_two_way_ = true;
  return true;
}

bool OriginGuard::came_from(const TableName& object, std::uint64_t id) const {
  return is_among(came_from_, object, id);
}

// A table that nothing is known to have gone into, such as one that a trigger wrote, may have anything in it.
bool OriginGuard::came_from(const TableDefinition& source, const TableName& table, std::uint64_t id) const {
  const auto went_into_it = [&](const Origin::Object& object) {
    return object.went_into == source.name || std::ranges::count(source.ancestors, object.went_into) != 0;
  };
  const auto is_the_table = [&](const Origin::Object& object) {
    const bool may_be_in_it = object.went_into.table.empty() || went_into_it(object);
    return may_be_in_it && (object.name == table || (id != 0 && object.id == id));
  };
  if (!came_from(table, id)) return false;
  return std::ranges::any_of(came_from_, is_the_table) || std::ranges::none_of(came_from_, went_into_it);
}

void OriginGuard::end() {
  if (early_.empty() || !has_been_here_ || !is_two_way_ || committed_here_ < two_way_since_ + kMostClockSkew) return;
  for (const TableName& table : std::exchange(early_, {})) notebook_.erase(scope_, early_note_of(table));
}

void OriginGuard::note_early_update(const TableName& table) {
  if (early_.insert(table).second) notebook_.write(scope_, early_note_of(table), "");
}

std::string OriginGuard::how_to_forget_early_update(const TableName& table) {
  return Notebook::erasure(notebook_.tables(), scope_, early_note_of(table));
}

bool OriginGuard::is_two_way(const TableName& table, std::uint64_t id) const {
  return is_among(two_way_tables_, table, id);
}

void OriginGuard::note_unchecked_update(const TableName& table) {
  if (unchecked_.insert(table).second) notebook_.write(scope_, as_note({"unchecked", table.schema, table.table}), "");
}

void OriginGuard::refuse_onto_itself(const TableDefinition& source, const TableName& target, std::uint64_t id) const {
  if (!source_is_target_) return;
  std::set<Origin::Object> objects;
  add_with_ancestors(source, objects);
  const auto relation = target_.inspector().relation(target);
  const auto is_source = [&](const TableName& name) { return name == source.name; };
  if (!is_among(objects, target, id) && (!relation || std::ranges::none_of(relation->above, is_source))) return;
  throw Error{Code::kSameTable,
              fmt::format("{} is mapped onto itself: {} is the source", to_string(source.name), target_.description()),
              "Correct TARGETDB, or the MAP's TARGET. If that server is only a copy of the source, add DBOPTIONS "
              "CLONEDTARGET."};
}

void OriginGuard::announce(const Transaction& latest) {
  target_.expect_sql().begin_without_checkpoint();
  notebook_.write(scope_, "announced", number_of(wall_clock()));  // By such a write an extract knows a replicat.
  target_.note_origins(take_origins(latest));
  target_.commit();
}

void OriginGuard::note_origins(const std::vector<const TableDefinition*>& sources) {
  for (const TableDefinition* source : sources) add_with_ancestors(*source, objects_);
  target_.note_origins(take_origins({.csn = {}, .commit_time = wall_clock()}));
}

void OriginGuard::add_earlier_sites(const Transaction& transaction, const Ways& ways) {
  for (Origin& origin : decode_origins(transaction.origins)) {
    for (const Origin::Object& object : std::exchange(origin.objects, {})) {
      const auto [first, end] = ways.equal_range(object.went_into);
      if (first == end) origin.objects.insert({object.name, object.id});
      for (auto way = first; way != end; ++way) origin.objects.insert({object.name, object.id, way->second});
    }
    const auto known =
        std::ranges::find_if(earlier_sites_, [&](const Origin& some) { return some.is_same_site(origin); });
    if (known == earlier_sites_.end()) {
      earlier_sites_.push_back(std::move(origin));
    } else {
      known->objects.merge(origin.objects);
    }
  }
}

void OriginGuard::add(const Batch& batch, std::size_t first_item, std::size_t end_item) {
  if (!can_be_captured() || first_item == end_item) return;
  ++additions_;
  Ways ways;
  for (std::size_t index = first_item; index < end_item; ++index) {
    Route& route = *batch.item(index).route;
    if (route.last_addition == additions_) continue;
    route.last_addition = additions_;
    add_with_ancestors(*route.source, objects_, route.table->name);
    ways.emplace(route.source->name, route.table->name);
    for (const TableName& above : route.source->ancestors) ways.emplace(above, route.table->name);
  }
  for (std::size_t source = batch.source_of(first_item); source <= batch.source_of(end_item - 1); ++source) {
    const bool has_items = batch.items_in_first(source + 1) > batch.items_in_first(source);
    if (has_items && !batch.source(source).transaction.origins.empty())
      add_earlier_sites(batch.source(source).transaction, ways);
  }
}

void OriginGuard::add(const Transaction& transaction, const Origin::Object& object) {
  add_earlier_sites(transaction, {});
  objects_.insert(object);
}

std::string OriginGuard::origins_so_far(const Transaction& last) const {
  if (!can_be_captured()) return "";
  Origins origins = earlier_sites_;
  origins.push_back(source_of(last));
  origins.back().objects = objects_;
  return encode_origins(origins);
}

std::string OriginGuard::take_origins(const Transaction& last) {
  std::string origins = origins_so_far(last);
  earlier_sites_.clear();
  objects_.clear();
  return origins;
}

}  // namespace redogate::replicat
