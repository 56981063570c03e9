// Takes the source's snapshots for a comparison, and lets the target pass each before its own is taken.
#pragma once

#include "admin/migration/pairing.h"

namespace redogate::admin {

class Rendezvous {
 public:
  // `timeout` is the longest wait for a group.
  Rendezvous(const Pairing& pair, extract::SourceSnapshot& source, Duration timeout);

  // Takes a snapshot, with the tables as they are now. Unless `is_patient`, the replicat gets only moments, in this and
  // the next meetings, so that one table which holds it up does not keep the others from their verdicts.
  void begin_round(bool is_patient);
  // Takes a newer snapshot, so that few changes lie between the two. A stopped extract is not run again for that.
  void meet_again();

  Csn from() const { return from_; }   // Both sides have all that the trail has up to here.
  bool can_wait() const;               // False if the replicat is down, or has already let the timeout pass.
  std::optional<Error> delay() const;  // Why it cannot, with the way on.

 private:
  void meet(bool reads_tables);
  void wait_for_extract();
  bool extract_runs_here() const;
  void wait_for_replicat();
  bool has_reached(Csn last);

  const Pairing& pair_;
  extract::SourceSnapshot& source_;
  Duration timeout_;
  std::unique_ptr<replicat::Target> target_;
  Csn from_{};
  bool is_patient_ = false;
  bool has_given_up_ = false;
  bool is_fresh_ = false;  // Nothing has used the snapshot.
};

}  // namespace redogate::admin
