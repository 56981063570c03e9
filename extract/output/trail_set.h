// The writers of an extract's trails. Each trail is its own commit point, so after a crash they may end differently.
#pragma once

#include <deque>

#include "common/daemon/home.h"
#include "common/trail/writer.h"
#include "extract/output/trail_router.h"

namespace redogate::extract {

struct TrailBinding {
  std::string name;  // As the operator wrote it.
  std::uint64_t file_bytes = 0;
  trail::Mark durable;
};

class TrailSet {
 public:
  // Opening cuts an unfinished transaction off.
  TrailSet(FileSystem& files, const Home& home, const std::vector<TrailBinding>& bindings);

  std::size_t size() const { return writers_.size(); }
  trail::Writer& operator[](std::size_t index) { return writers_[index]; }
  const Path& path(std::size_t index) const { return paths_[index]; }
  std::vector<TrailRouter::Output> outputs();

  // All of these show the committed transactions to readers first.
  Csn flush();  // Returns the last commit of any trail.
  Csn last_in_all();
  std::uint64_t sum_of_offsets();
  void note_ends(std::vector<TrailBinding>& bindings);
  bool has_newer_file_than(const std::vector<TrailBinding>& bindings);
  void write_heartbeat(const Heartbeat& heartbeat);

  void sync() const;  // What readers have been shown. Any thread may call it.

 private:
  std::vector<Path> paths_;
  std::deque<trail::Writer> writers_;
};

// Tells the replicats of this home which tables a trail can carry, before any of them has changed.
void publish_trail_tables(const Home& home, const Settings& settings, const Environment& environment, std::size_t trail,
                          std::uint64_t trail_id, const std::vector<TablePointer>& captured);

}  // namespace redogate::extract
