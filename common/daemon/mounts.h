// Which file system a path is on, and whether its locks can keep two machines apart.
#pragma once

#include <optional>
#include <string>

#include "common/base/error.h"
#include "common/base/file_system.h"

namespace redogate {

struct Mount {
  Path folder{};
  std::string type{};
  std::string options{};  // As in /proc/mounts.

  bool is_local() const;  // No other machine can have it mounted.
};

Mount mount_of(const Path& path);  // The path need not exist.

// Nothing if a lock there holds against all machines, and a machine that has lost one is kept from writing.
std::optional<Error> obstacle_to_spares(const Mount& mount);

// On NFS, makes each read and write go to the server, and returns the most bytes that surely go in one piece.
std::optional<std::size_t> bypass_nfs_cache(int fd);

// NFS cannot append: two machines would write at the same place, or over each other's lines from their caches. This
// does it under a lock. False if the file is not on NFS.
bool append_if_on_nfs(const Path& file, Bytes bytes);

}  // namespace redogate
