// Applies the values of sequences.
#pragma once

#include <map>

#include "replicat/apply/origin_guard.h"
#include "replicat/apply/router.h"

namespace redogate::replicat {

class ObjectApplier {
 public:
  ObjectApplier(const Router& router, Target& target, const OriginGuard& origins)
      : router_{router}, target_{target}, origins_{origins} {}

  // A target does not undo a sequence, so its value waits until the transaction is about to commit.
  void hold(Csn transaction, const SequenceValue& sequence) { held_.emplace_back(transaction, sequence); }
  void forget_after(Csn last);
  void set_sequences_through(Csn last);
  std::size_t restarted_sequences() const { return restarted_; }  // How often one has got its value exactly.

 private:
  std::vector<Destination> destinations(const SequenceValue& sequence) const;
  bool follow_users(SequenceValue sequence);
  void set_sequence(SequenceValue sequence, const Destination& destination, const TableName& name);

  const Router& router_;
  Target& target_;
  const OriginGuard& origins_;
  std::vector<std::pair<Csn, SequenceValue>> held_;
  std::set<TableName> named_sequences_;  // In a warning.
  std::size_t restarted_ = 0;
};

}  // namespace redogate::replicat
