// Initial loads from another cluster than the trail's own, which may be what pg_upgrade has made of that one.
//
// Such a load knows only the new cluster's id, and the trail shows that id only from the upgrade on. Yet the load holds
// all of the old cluster's changes. Another source can have the same database, tables and OIDs, so the trail has to
// prove that the two clusters are one before anything is left out.
#pragma once

#include "replicat/loads/loads.h"

namespace redogate::replicat {

class LaterLoads {
 public:
  LaterLoads() = default;
  LaterLoads(Target& target, const trail::Identity& source);
  static void note(Target& target, const trail::Identity& load, Timestamp server_started);

  // Gives, once, the clusters whose loads would hold this change if they were the source's. `table` is its source id.
  std::vector<std::uint64_t> take_doubts(std::uint32_t table, const Transaction& transaction);
  bool empty() const { return clusters_.empty(); }

  // Looks through the trail from `position` on. Throws if that does not tell.
  bool is_upgrade(std::uint64_t system_id, FileSystem& files, const Path& trail, Csn position, Target& target) const;

 private:
  struct Cluster {
    Timestamp started;  // The old cluster had stopped by then.
    SpecialLoads loads;
  };

  std::string database_;
  std::map<std::uint64_t, Cluster> clusters_;  // By system id.
  std::map<std::uint64_t, Timestamp> doubted_;
};

}  // namespace redogate::replicat
