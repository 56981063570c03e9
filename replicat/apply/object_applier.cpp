#include "replicat/apply/object_applier.h"

#include <fmt/core.h>

#include "common/daemon/log.h"

namespace redogate::replicat {

void ObjectApplier::forget_after(Csn last) {
  std::erase_if(held_, [&](const auto& entry) { return entry.first > last; });
}

void ObjectApplier::set_sequences_through(Csn last) {
  std::map<TableName, SequenceValue> latest;
  for (const auto& [transaction, sequence] : held_) {
    if (transaction > last) break;
    SequenceValue& folded = latest[sequence.name];
    const bool restarts = folded.restarts || sequence.restarts;
    folded = sequence;
    folded.restarts = restarts;
  }
  for (const auto& [name, sequence] : latest) {
    const std::vector<Destination> found = destinations(sequence);
    for (const Destination& destination : found) {
      set_sequence(sequence, destination, router_.target_name({ObjectName::Kind::kSequence, name}, destination.rule));
    }
    if (!found.empty() || follow_users(sequence)) continue;
    if (sequence.owner.columns.empty() && !any_matches(router_.settings().excluded, name) &&
        named_sequences_.insert(name).second)
      log_warning(Code::kSequence,
                  fmt::format("sequence {} has no MAP, and no mapped table uses it, so its values are skipped",
                              to_string(name)));
  }
  // Only now, since a group that fails here is applied again in parts.
  std::erase_if(held_, [&](const auto& entry) { return entry.first <= last; });
}

// One that has an owner goes with that table, unless a MAP names it outright.
std::vector<Destination> ObjectApplier::destinations(const SequenceValue& sequence) const {
  const ReplicatSettings& settings = router_.settings();
  std::vector<Destination> by_name = destinations_of(settings, {.name = sequence.name, .columns = {}});
  if (sequence.owner.columns.empty() || any_matches(settings.excluded, sequence.name)) return by_name;
  std::erase_if(by_name, [](const Destination& destination) { return destination.rule->source.has_wildcard(); });
  return by_name.empty() ? destinations_of(settings, sequence.owner) : by_name;
}

// One that no MAP names goes to the target's of its name, if a table that some MAP writes to takes numbers from that.
bool ObjectApplier::follow_users(SequenceValue sequence) {
  SequenceStore* const store = target_.sequences();
  const ReplicatSettings& settings = router_.settings();
  if (store == nullptr || any_matches(settings.excluded, sequence.name)) return false;
  sequence.owner = {};
  bool is_used = false;
  for (const TableName& name :
       std::set{sequence.name, router_.target_name({ObjectName::Kind::kSequence, sequence.name}, nullptr)}) {
    const std::vector<TableName> users = store->tables_using(name);
    const auto rule = std::ranges::find_if(settings.maps, [&](const MapRule& map) {
      return std::ranges::any_of(users, [&](const TableName& user) {
        return map.target.fill_in(user) == user && !any_matches(settings.excluded, user) &&
               (!map.target.has_wildcard() || !map.source.has_wildcard() || map.source.table.matches(user.table));
      });
    });
    if (rule == settings.maps.end()) continue;
    set_sequence(sequence, {&*rule, name, 0}, name);
    is_used = true;
  }
  return is_used;
}

void ObjectApplier::set_sequence(SequenceValue sequence, const Destination& destination, const TableName& name) {
  const MapRule* rule = destination.rule;
  // A table that keeps more rows than the source's may still have the numbers that a restart frees.
  const TableName& source =
      sequence.owner.columns.empty() ? sequence.name : mapped_name(sequence.owner, destination.ancestor);
  sequence.restarts &= rule->toggles.deletes && rule->toggles.truncates && !router_.may_share_target(*rule, source);
  try {
    const TableName owner = router_.target_name({ObjectName::Kind::kTable, sequence.owner.name}, rule);
    // The log does not say who moved a sequence, so this value may be the target's own, on its way back.
    const bool is_owned = !sequence.owner.columns.empty();
    if (origins_.source_is_target() && (is_owned ? owner == sequence.owner.name : name == sequence.name)) return;
    if (origins_.is_two_way() && (!is_owned || origins_.is_two_way(owner))) return;
    sequence.restarts &= !origins_.is_two_way();
    SequenceStore* const store = target_.sequences();
    if (store == nullptr) return;
    const bool is_set = store->set_sequence(sequence, name, owner);
    if (is_set && sequence.restarts) ++restarted_;
    if (is_set || !named_sequences_.insert(name).second) return;
    log_warning(Code::kSequence, fmt::format("the target has no sequence {}, so the values of {} are skipped",
                                             to_string(name), to_string(sequence.name)));
  } catch (const Refusal& refusal) {
    throw Error{Code::kSequence,
                fmt::format("cannot give the target's copy of sequence {} the value {}: {}", to_string(sequence.name),
                            sequence.value, refusal.what()),
                "Give it the source's limits, and the replicat's role SELECT and UPDATE on it; or leave it out with "
                "MAPEXCLUDE. Then start the replicat again."};
  }
}

}  // namespace redogate::replicat
