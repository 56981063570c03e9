#include "extract/run/upgrade_extract.h"

#include "extract/run/checkpoint.h"
#include "extract/run/extractor.h"

namespace redogate::extract {
namespace {

class StoppedExtract final : public UpgradeHost {
 public:
  StoppedExtract(const Home& home, const std::string& group)
      : home_{home}, file_{home.checkpoint_file({GroupKind::kExtract, group})} {}

  const Path& file() const { return file_; }

  // With unfinished transactions cut off its trails, and the rest durable.
  Checkpoint settled_checkpoint() const {
    Checkpoint checkpoint = read_checkpoint(home_.files(), file_);
    const Csn before = checkpoint.last_durable_commit();
    TrailSet trails{home_.files(), home_, checkpoint.trails};
    trails.note_ends(checkpoint.trails);
    trails.sync();
    if (checkpoint.last_durable_commit() != before) checkpoint.filter = {};  // It has admitted a transaction.
    return checkpoint;
  }

  SourceState state() override { return read_checkpoint(home_.files(), file_).source; }
  Csn last_commit() override { return settled_checkpoint().last_durable_commit(); }

  // The group is stopped before and after, whatever the run says of itself.
  void capture_once(const Settings& settings) override {
    const Status before = read_status(home_, settings.group);
    const Signal never;
    RequestQueue none;
    Daemon daemon{home_, settings, true, never, none};
    const auto end_run = [&] {
      daemon.reporter().save();
      write_status(home_, settings.group, before);
    };
    try {
      run_capture(daemon);
    } catch (const std::exception&) {
      end_run();
      throw;
    }
    end_run();
  }

 private:
  const Home& home_;
  Path file_;
};

}  // namespace

Lsn upgrade_extract(const Home& home, const Settings& settings, const UpgradeRequest& request, const Notify& warn) {
  StoppedExtract extract{home, settings.group};
  const Checkpoint old = extract.settled_checkpoint();
  check_same_kind(old, settings);
  const AddedSource added = old.kind->upgrade(home, settings, request, extract, warn);

  Checkpoint moved = extract.settled_checkpoint();
  moved.source = added.state;
  moved.startup = added.reads_from;
  moved.written = wall_clock();
  old.kind->remove_files(home, settings.group);
  write_checkpoint(home.files(), extract.file(), moved);
  bounded_recovery_of(home, settings, old).remove_all();
  for (const Path& file : spill_store_of(home.files(), home, settings, old)->list_files()) home.files().remove(file);
  return added.captures_after.lsn;
}

}  // namespace redogate::extract
