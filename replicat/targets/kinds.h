// The kinds of target, in one table. Nothing outside this folder knows which there are.
#pragma once

#include "common/base/waiting.h"
#include "common/daemon/home.h"
#include "replicat/targets/interface/lock_watch.h"
#include "replicat/targets/interface/target.h"

namespace redogate::replicat {

// What is known of a kind before a target is opened. All functions but `open` may be null.
struct TargetKind {
  std::string_view name;
  std::string_view prefix;        // Of its TARGETDB.
  bool keeps_rows = true;         // Else it takes events.
  bool takes_properties = false;  // TARGETDB takes LIBFILE and SET property=file.
  std::string_view local_file{};  // The extension of a file that it keeps beside the group's checkpoint file.

  std::unique_ptr<Target> (*open)(const Home&, const Settings&, const CheckpointKey&, const Signal* stop) = nullptr;
  // Refuses the parameters that it cannot follow, and warns of those that have no effect.
  void (*fit_parameters)(params::Draft&) = nullptr;
  // For CHECKPARAMS, with no server: throws at a mistake in its own files, and returns the warnings.
  std::vector<std::string> (*check_files)(const Home&, const Settings&) = nullptr;
  std::unique_ptr<LockWatch> (*watch_locks)(const Settings&) = nullptr;
  // ADD CHECKPOINTTABLE; false if it was there. DBLOGIN refuses a kind without this, as one that needs no preparation.
  bool (*add_checkpoint_table)(const postgres::Login&, const TableName&) = nullptr;
  bool shuts_out_earlier_writers = false;  // Even one on another machine, which believes that it is still the only one.
};

const TargetKind& target_kind(const DatabaseSettings& database);

// The target that TARGETDB names. `stop` may be null.
std::unique_ptr<Target> open_target(const Home& home, const Settings& settings, const CheckpointKey& key,
                                    const Signal* stop);

// The params::DatabaseCheck for a replicat's parameters. It passes those of other groups.
void check_database(params::Draft& draft);

// The SpareCheck for a replicat. It passes other groups.
void check_target_for_spare(const Home& home, const Settings& settings);

// Of all kinds, since the parameters of a group that is being deleted may be gone.
void remove_local_files(const Home& home, const std::string& group);

}  // namespace redogate::replicat
