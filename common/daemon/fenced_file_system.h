// The files of a daemon that may lose its lock while it lives, as a machine does that is paused or cut off for longer
// than its NFS lease. Asking about the lock before each step is not enough, since the pause can come between the two.
// So the file system itself is made to refuse the step:
//
// - Bytes. A file is locked when it is opened for writing, and only then is the group's lock confirmed. So both locks
//   are under one lease, and go together. NFS refuses to write or cut a file whose lock is lost.
// - Names. NFS checks no lock when it renames or removes. So each such step leads through a folder of this run's own,
//   which the next holder of the lock removes before it reads anything.
//
// A process that has lost its lock can still make an empty file or a further name, which replaces nothing.
#pragma once

#include <functional>
#include <memory>

#include "common/base/file_system.h"

namespace redogate {

// `confirm` must not return if the lock is lost. With no `own_folder` it is all that guards the files, which will do
// on a local disk.
std::unique_ptr<FileSystem> fenced_file_system(std::function<void()> confirm, std::optional<Path> own_folder);

}  // namespace redogate
