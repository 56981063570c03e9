// A machine's file system in memory, which promises no more than POSIX does. Each call may meet a fault.
#pragma once

#include <set>

#include "tests/simulation/world.h"

namespace redogate::simulation {

struct Inode {
  struct Change {
    std::uint64_t offset;
    std::optional<std::string> bytes;  // None for a truncation.
  };

  void change(Change change);
  void sync();
  void lose_some_changes();  // Sector by sector, in any order.

  std::string content;  // As the page cache has it.
  std::string durable;
  std::vector<Change> unsynced;
  std::uint64_t failed_syncs = 0;
};

class Disk final : public FileSystem {
 public:
  // A file that is there from the start, and durable.
  void put(const Path& file, std::shared_ptr<Inode> inode);
  void lose_power();

  std::unique_ptr<File> open(const Path& file, OpenMode mode) override;
  void rename(const Path& from, const Path& to) override;
  bool link(const Path& existing, const Path& added) override;
  void remove(const Path& file) override;
  std::vector<std::string> list(const Path& directory) override;
  void create_directories(const Path& directory) override;
  void sync_directory(const Path& directory) override;

 private:
  class OpenFile;
  using Entries = std::map<std::string, std::shared_ptr<Inode>>;
  struct Folder {
    void change(Entries changes);

    Entries entries;
    Entries durable;
    std::vector<Entries> unsynced;  // Each happens whole or not at all. Null removes a name.
  };

  // `in_part` does some of the work, before a fault cuts it short.
  void step(std::string_view action, const Path& path, const std::function<void()>& in_part = {});
  bool leaves_out(std::string_view action, const Path& path);
  void make_durable(const Path& directory);
  Folder& folder_of(const Path& file);

  std::map<std::string, Folder> folders_;
  std::set<Path> unsynced_folders_;
  std::uint64_t steps_to_power_loss_ = 0;
  Duration full_until_{};
};

}  // namespace redogate::simulation
