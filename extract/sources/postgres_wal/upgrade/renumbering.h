// Stands between an upgraded source and its trails.
//
// pg_upgrade lets LSNs and xids go on, but goes back to timeline 1, and CSNs are ordered by their timeline first. So
// the trail goes on counting: the new cluster's timeline 1 has the number of the old cluster's last. Capture knows only
// the server's own numbers, and sees all that the trail has of earlier clusters as being on timeline 1.
#pragma once

#include "extract/sources/postgres_wal/recovery/wal_state.h"

namespace redogate::extract {

class Renumbering : private ChangeSink, private SourceHost {
 public:
  Renumbering(const SourceContext& of_trails, const WalState& state)
      : of_trails_{of_trails},
        system_id_{state.source.system_id},
        earlier_timelines_{state.lineage.earlier_timelines} {}

  SourceContext context_of_source() {
    return {of_trails_.daemon,
            of_trails_.files,
            *this,
            *this,
            of_trails_.spill,
            of_trails_.saved,
            of_trails_.filter,
            of_source(of_trails_.last_in_all_trails)};
  }

 private:
  Csn of_source(Csn csn) const { return without_earlier_timelines(csn, earlier_timelines_); }

  void begin(const Transaction& transaction) override {
    in_hand_ = transaction;
    in_hand_.csn.timeline += earlier_timelines_;
    in_hand_.upgraded_system_id = system_id_;
    in_hand_.earlier_timelines = earlier_timelines_;
    of_trails_.sink.begin(in_hand_);
  }
  void append(const Change& change, const TablePointer& owner) override { of_trails_.sink.append(change, owner); }
  void append(const ObjectChange& change) override { of_trails_.sink.append(change); }
  void commit() override { of_trails_.sink.commit(); }

  Csn last_commit() override { return of_source(of_trails_.host.last_commit()); }
  std::vector<TrailEnd> trail_ends() override {
    std::vector<TrailEnd> ends = of_trails_.host.trail_ends();
    for (TrailEnd& end : ends) end = {end.trail, of_source(end.last_commit), earlier_timelines_};
    return ends;
  }
  void sync_earlier_checkpoints() override { of_trails_.host.sync_earlier_checkpoints(); }
  bool is_asked_for_log_end() const override { return of_trails_.host.is_asked_for_log_end(); }
  void finish_checkpoint() override { of_trails_.host.finish_checkpoint(); }
  void replace_state(SourceState state) override { of_trails_.host.replace_state(std::move(state)); }

  SourceContext of_trails_;
  std::uint64_t system_id_;
  std::uint32_t earlier_timelines_;
  Transaction in_hand_;
};

}  // namespace redogate::extract
