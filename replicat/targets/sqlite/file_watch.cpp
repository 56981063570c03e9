#include "replicat/targets/sqlite/file_watch.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <cstdio>

#include "common/base/error.h"

namespace redogate::replicat::sqlite {
namespace {

// The layout of the WAL index, in words of four bytes.
constexpr int kIndexRegionBytes = 32768;
constexpr std::size_t kSaltWord = 8;
constexpr std::size_t kCopiedWord = 24;
constexpr std::size_t kAttemptedWord = 32;

Path beside(const Path& file, const char* ending) { return Path{file} += ending; }

// All zeros if there is no such file. Opening it would not do: closing it again drops SQLite's locks.
struct stat status_of(const Path& file) {
  struct stat status{};
  return ::stat(file.c_str(), &status) == 0 ? status : decltype(status){};
}

bool is_written_since(const struct stat& now, const struct stat& before) {
  return now.st_size != before.st_size || now.st_mtim.tv_sec != before.st_mtim.tv_sec ||
         now.st_mtim.tv_nsec != before.st_mtim.tv_nsec;
}

}  // namespace

FileWatch::FileWatch(sqlite3* database, Path file)
    : database_{database},
      file_{std::move(file)},
      seen_{status_of(file_)},
      log_inode_{status_of(sqlite3_filename_wal(sqlite3_db_filename(database, "main"))).st_ino},
      index_inode_{status_of(beside(sqlite3_db_filename(database, "main"), "-shm")).st_ino} {
  look();
}

FileWatch::~FileWatch() {
  if (fate_ != Fate::kSame) return;
  fate_ = look();
  if (fate_ != Fate::kSame) part_from_log();
}

FileWatch::Progress FileWatch::read_progress() const {
  constexpr Progress kUnknown{.attempted = 1};
  if (index_inode_ == 0) return kUnknown;  // It is not in WAL mode.
  sqlite3_file* opened = nullptr;
  volatile void* region = nullptr;
  sqlite3_file_control(database_, "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&opened));
  opened->pMethods->xShmMap(opened, 0, kIndexRegionBytes, 0, &region);
  if (region == nullptr) return kUnknown;
  const auto* words = static_cast<const volatile std::uint32_t*>(region);
  return {{words[kSaltWord], words[kSaltWord + 1]}, words[kCopiedWord], words[kAttemptedWord]};
}

// In WAL mode only a checkpoint writes to the file, and that of any process shows in the shared index: it raises
// `attempted` before its first write and `copied` after its last, and they go back only with a new salt. So a file
// that was written while the index stood still was not written by SQLite.
FileWatch::Fate FileWatch::look() {
  const Progress before = read_progress();
  const struct stat now = status_of(file_);
  const bool is_still = read_progress() == before && before.copied == before.attempted;
  if (now.st_ino != seen_.st_ino || now.st_dev != seen_.st_dev)
    return now.st_ino == 0 ? Fate::kRemoved : Fate::kRenamedOver;
  if (is_still && progress_ == before && is_written_since(now, seen_)) return Fate::kOverwritten;
  seen_ = now;
  progress_ = is_still ? std::optional{before} : std::nullopt;
  return Fate::kSame;
}

// Both are still open, so their inode numbers cannot have gone to files that came with the new database.
void FileWatch::part_from_log() {
  sqlite3_db_config(database_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  const Path opened = sqlite3_db_filename(database_, "main");
  if (status_of(opened).st_ino == seen_.st_ino && fate_ != Fate::kOverwritten) return;  // Only a link to it changed.
  const Path log = beside(opened, "-wal");
  if (const struct stat status = status_of(log); status.st_ino == log_inode_) {
    had_pages_ = status.st_size > 0;
    if (had_pages_) {
      std::rename(log.c_str(), beside(opened, "-wal.old").c_str());
    } else {
      std::remove(log.c_str());
    }
  }
  if (const Path index = beside(opened, "-shm"); status_of(index).st_ino == index_inode_) std::remove(index.c_str());
}

void FileWatch::check() {
  if (fate_ == Fate::kSame) {
    fate_ = look();
    if (fate_ == Fate::kSame) return;
    part_from_log();
  }
  const std::string cause = fmt::format("SQLite database {} was {} while it was in use", file_.string(),
                                        fate_ == Fate::kRemoved       ? "removed"
                                        : fate_ == Fate::kRenamedOver ? "replaced"
                                                                      : "overwritten");
  if (fate_ == Fate::kRenamedOver && !had_pages_) throw Error{Code::kConnectionLost, cause, ""};
  throw Error{Code::kTargetReplaced,
              had_pages_ ? fmt::format("{}; the old file's last changes are set aside in {}-wal.old", cause,
                                       sqlite3_db_filename(database_, "main"))
                         : cause,
              "Close every program that has it open, put the copy in its place once more, and start the replicat. It "
              "goes on from the checkpoint in that copy."};
}

void FileWatch::empty_log() const {
  if (index_inode_ == 0 || status_of(beside(sqlite3_db_filename(database_, "main"), "-wal")).st_size == 0) return;
  sqlite3_wal_checkpoint_v2(database_, "main", SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr);
}

}  // namespace redogate::replicat::sqlite
