// Notices that a database in WAL mode is no longer the file that was opened. SQLite does not: it finds FILE-wal and
// FILE-shm by name, and would lay the old file's pages over the new one.
#pragma once

#include <sys/stat.h>

#include <array>

#include "common/base/file_system.h"

struct sqlite3;

namespace redogate::replicat::sqlite {

class FileWatch {
 public:
  FileWatch(sqlite3* database, Path file);  // The connection has read from it, and outlives this.
  FileWatch(const FileWatch&) = delete;
  ~FileWatch();

  // Throws kConnectionLost if the new file can simply be opened, and else kTargetReplaced.
  void check();
  // Copies FILE-wal into the file unless someone is in the way. An empty one can harm no file that is put there.
  void empty_log() const;

 private:
  enum class Fate : std::uint8_t { kSame, kRemoved, kRenamedOver, kOverwritten };
  // Of the index in FILE-shm. One of them changes whenever SQLite writes to the file itself.
  struct Progress {
    std::array<std::uint32_t, 2> salt{};
    std::uint32_t copied = 0;
    std::uint32_t attempted = 0;

    friend bool operator==(const Progress&, const Progress&) = default;
  };

  Progress read_progress() const;
  Fate look();
  void part_from_log();

  sqlite3* database_;
  Path file_;
  struct stat seen_{};
  std::optional<Progress> progress_;  // As of `seen_`; none while SQLite was writing.
  ino_t log_inode_;
  ino_t index_inode_;
  Fate fate_ = Fate::kSame;
  bool had_pages_ = false;
};

}  // namespace redogate::replicat::sqlite
