// A replicat and the extract that writes its trail, as INSTANTIATE, VERIFY, WAIT and CUTOVER name them.
#pragma once

#include "admin/groups/mistake.h"
#include "common/daemon/home.h"
#include "common/daemon/ready_settings.h"
#include "extract/output/trail_router.h"
#include "extract/sources/source_snapshot.h"
#include "replicat/apply/router.h"
#include "replicat/run/checkpoint.h"

namespace redogate::admin {

// An extract in another home, whose pump brings the trail. Its source shows the tables as that trail has them.
class FarExtract {
 public:
  virtual ~FarExtract() = default;

  virtual const Settings& settings() const = 0;  // They have no database, and take every table as it is.
  virtual std::unique_ptr<extract::SourceSnapshot> open_source() = 0;
  virtual bool wait_for_capture(Lsn position, Instant deadline) = 0;
  virtual void capture_through(Lsn position) = 0;
  virtual void show_progress(double share_done, std::uint64_t rows, Duration taken) = 0;  // The operator is there too.
};

struct Pairing {
  // Throws unless the replicat `reader` reads a trail of the extract `writer`.
  Pairing(const Home& in_home, Group reader, Group writer);
  Pairing(const Home& in_home, Group reader, FarExtract& writer);

  std::unique_ptr<extract::SourceSnapshot> open_source() const;
  // It has its checkpoint row, and is no writer yet.
  std::unique_ptr<replicat::Target> open_target() const;
  replicat::CheckpointKey key() const { return checkpoint.key(replicat_group.name); }
  Environment environment(const extract::SourceSnapshot& source) const;  // The replicat's.

  // What the extract's TABLE statements make of a captured table for this trail; null if they leave it out.
  TablePointer in_trail(const extract::SourceTable& table, const extract::SourceSnapshot& source) const;
  std::vector<extract::TrailRouter::Output> only_this_trail(ChangeSink& sink) const;

  // Until `trail` has all before the position. False at the deadline. Throws if the extract is not running.
  bool wait_for_capture(Lsn position, Instant deadline) const;
  void capture_through(Lsn position) const;  // The same, but an extract that is stopped is run once.
  std::size_t parked_transactions() const;   // In the replicat's error queue.

  const Home& home;
  const Group replicat_group;
  const Group extract_group;
  FarExtract* const far_extract = nullptr;  // Null if it is in this home.
  const std::unique_ptr<const ReadySettings> of_near_extract{};
  const Settings& of_extract;
  const ReadySettings of_replicat;
  replicat::Checkpoint checkpoint;
  Path trail;
  std::size_t trail_number = 0;
};

Error no_table_error();

// Whether one of the patterns names the table or an ancestor of it. An empty list names every table.
bool is_named(const std::vector<TablePattern>& patterns, const TableDefinition& table);
// Whether one of the patterns names it in that way, or names a table that it goes to.
bool is_left_out(const std::vector<TablePattern>& excluded, const TableDefinition& table,
                 const std::vector<replicat::Destination>& destinations);
void check_each_names_a_table(const std::vector<TablePattern>& patterns, const extract::SourceSnapshot& source);

}  // namespace redogate::admin
