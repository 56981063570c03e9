#include "replicat/apply/object_applier.h"

#include <fmt/core.h>

#include "common/daemon/log.h"

namespace redogate::replicat {

void ObjectApplier::forget_after(Csn last) {
  std::erase_if(held_, [&](const auto& entry) { return entry.first > last; });
}

void ObjectApplier::set_sequences_through(Csn last) {
  std::map<TableName, SequenceValue> latest;
  for (auto& [transaction, sequence] : held_) {
    if (transaction > last) break;
    SequenceValue& folded = latest[sequence.name];
    sequence.restarts |= folded.restarts;
    folded = std::move(sequence);
  }
  std::erase_if(held_, [&](const auto& entry) { return entry.first <= last; });
  for (const auto& [name, sequence] : latest) {
    const std::vector<Destination> found = destinations(sequence);
    for (const Destination& destination : found) set_sequence(sequence, destination);
    if (found.empty() && sequence.owner.columns.empty() && named_sequences_.insert(name).second)
      log_warning(Code::kSequence, fmt::format("sequence {} has no MAP, so its values are skipped", to_string(name)));
  }
}

// One that has an owner goes with that table, unless a MAP names it outright.
std::vector<Destination> ObjectApplier::destinations(const SequenceValue& sequence) const {
  const ReplicatSettings& settings = router_.settings();
  std::vector<Destination> by_name = destinations_of(settings, {.name = sequence.name, .columns = {}});
  if (sequence.owner.columns.empty() || any_matches(settings.excluded, sequence.name)) return by_name;
  std::erase_if(by_name, [](const Destination& destination) { return destination.rule->source.has_wildcard(); });
  return by_name.empty() ? destinations_of(settings, sequence.owner) : by_name;
}

void ObjectApplier::set_sequence(SequenceValue sequence, const Destination& destination) {
  const MapRule* rule = destination.rule;
  // A table that keeps more rows than the source's may still have the numbers that a restart frees.
  const TableName& source =
      sequence.owner.columns.empty() ? sequence.name : mapped_name(sequence.owner, destination.ancestor);
  sequence.restarts &= rule->toggles.deletes && rule->toggles.truncates && !router_.may_share_target(*rule, source);
  const TableName name = router_.target_name({ObjectName::Kind::kSequence, sequence.name}, rule);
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

void ObjectApplier::apply(const LargeObjectChange& change, const std::string& place) {
  LargeObjectStore* const store = target_.large_objects();
  if (store == nullptr) return leave_out(change, "this target has none");
  try {
    store->change_large_object(change);
  } catch (const Refusal& refusal) {
    throw Error{Code::kChangeRefused,
                fmt::format("cannot apply {} of large object {}, {}: {}", to_string(change.action), change.id, place,
                            refusal.what()),
                "Give the target the source's large objects, with their OIDs, and start the replicat again; or add "
                "IGNORELARGEOBJECTS. HANDLECOLLISIONS does not cover them."};
  }
}

void ObjectApplier::leave_out(const LargeObjectChange& change, std::string_view reason) {
  if (has_left_out_) return;
  has_left_out_ = true;
  log_warning(Code::kLargeObjectsLeftOut,
              fmt::format("large object {} is skipped, and so are all others: {}", change.id, reason));
}

}  // namespace redogate::replicat
