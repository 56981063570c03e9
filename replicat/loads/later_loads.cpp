#include "replicat/loads/later_loads.h"

#include <fmt/core.h>

#include <sstream>

#include "common/trail/reader.h"

namespace redogate::replicat {
namespace {

std::string scope_of_clusters(const std::string& database) { return "loaded clusters of " + database; }

}  // namespace

void LaterLoads::note(Target& target, const trail::Identity& load, Timestamp server_started) {
  target.notes().write(scope_of_clusters(load.database),
                       {{std::to_string(load.system_id), std::to_string(server_started.time_since_epoch().count())}});
}

LaterLoads::LaterLoads(Target& target, const trail::Identity& source) : database_{source.database} {
  for (const auto& [name, value] : target.notes().read(scope_of_clusters(database_))) {
    std::uint64_t system_id = 0;
    Duration::rep started = 0;
    if (std::istringstream{name} >> system_id && std::istringstream{value} >> started && system_id != source.system_id)
      clusters_[system_id] = {Timestamp{Duration{started}}, read_special_loads(target, {0, system_id, database_})};
  }
}

std::vector<std::uint64_t> LaterLoads::take_doubts(std::uint32_t table, const Transaction& transaction) {
  std::vector<std::uint64_t> doubts;
  std::erase_if(clusters_, [&](const auto& entry) {
    const auto& [system_id, cluster] = entry;
    if (transaction.commit_time >= cluster.started || transaction.upgraded_system_id == system_id) return true;
    const auto load = cluster.loads.lower_bound({table, ""});
    if (load == cluster.loads.end() || load->first.first != table || !load->second.shows(transaction)) return false;
    doubts.push_back(system_id);
    doubted_[system_id] = cluster.started;
    return true;
  });
  return doubts;
}

bool LaterLoads::is_upgrade(std::uint64_t system_id, FileSystem& files, const Path& trail, Csn position,
                            Target& target) const {
  using Event = trail::Reader::Event;
  trail::Reader ahead{files, trail, position};
  for (Event event = ahead.next(); event != Event::kDry; event = ahead.next()) {
    if (event != Event::kBegin) continue;
    if (ahead.transaction().upgraded_system_id == system_id) return true;
    if (ahead.transaction().commit_time >= doubted_.at(system_id)) return false;
  }
  throw Error{Code::kLoad,
              fmt::format("{} has an initial load from cluster {}. If pg_upgrade made that of this trail's source, the "
                          "load holds the changes that come next, and the trail does not yet show whether it did",
                          target.description(), system_id),
              "Commit a change to a captured table on this trail's source, after ALTER EXTRACT with UPGRADE if it was "
              "upgraded. Start the replicat again when the trail has it."};
}

}  // namespace redogate::replicat
