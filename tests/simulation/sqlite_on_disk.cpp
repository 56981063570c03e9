#include "tests/simulation/sqlite_on_disk.h"

#include <sqlite3.h>

#include <algorithm>
#include <deque>

#include "tests/simulation/world.h"

namespace redogate::simulation {
namespace {

std::function<FileSystem&(const Path&)> disk_for;

struct Handle : sqlite3_file {
  Path path;
  std::unique_ptr<File> file;
  bool is_new = false;
  std::deque<std::string> shared_memory{};
};

Handle& own(sqlite3_file* file) { return *static_cast<Handle*>(file); }

// No exception may pass through SQLite.
int guarded(const std::function<int()>& work) {
  try {
    return work();
  } catch (const Error& error) {
    return error.code() == Code::kDiskFull ? SQLITE_FULL : SQLITE_IOERR;
  } catch (const Killed&) {
    return SQLITE_IOERR;
  }
}

int attempt(const std::function<void()>& work) {
  return guarded([&] {
    work();
    return SQLITE_OK;
  });
}

sqlite3_io_methods file_methods() {
  sqlite3_io_methods methods{};
  methods.iVersion = 2;
  methods.xClose = [](sqlite3_file* file) { return attempt([&] { own(file).~Handle(); }); };
  methods.xRead = [](sqlite3_file* file, void* to, int size, sqlite3_int64 offset) {
    return guarded([&] {
      const std::span into{static_cast<char*>(to), static_cast<std::size_t>(size)};
      const std::span lacking = into.subspan(own(file).file->read(static_cast<std::uint64_t>(offset), into));
      std::ranges::fill(lacking, '\0');
      return lacking.empty() ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
    });
  };
  methods.xWrite = [](sqlite3_file* file, const void* from, int size, sqlite3_int64 offset) {
    return attempt([&] {
      own(file).file->write(static_cast<std::uint64_t>(offset),
                            {static_cast<const char*>(from), static_cast<std::size_t>(size)});
    });
  };
  methods.xTruncate = [](sqlite3_file* file, sqlite3_int64 size) {
    return attempt([&] { own(file).file->truncate(static_cast<std::uint64_t>(size)); });
  };
  // As its own Unix layer does, it syncs the folder with a journal's first sync.
  methods.xSync = [](sqlite3_file* file, int) {
    return attempt([&, &handle = own(file)] {
      handle.file->sync();
      if (handle.is_new) disk_for(handle.path).sync_directory(handle.path.parent_path());
      handle.is_new = false;
    });
  };
  methods.xFileSize = [](sqlite3_file* file, sqlite3_int64* size) {
    return attempt([&] { *size = static_cast<sqlite3_int64>(own(file).file->size()); });
  };
  methods.xLock = methods.xUnlock = [](sqlite3_file*, int) { return SQLITE_OK; };
  methods.xCheckReservedLock = [](sqlite3_file*, int* is_held) { return *is_held = 0; };
  methods.xFileControl = [](sqlite3_file*, int, void*) { return SQLITE_NOTFOUND; };
  methods.xSectorSize = [](sqlite3_file*) { return 512; };
  methods.xDeviceCharacteristics = [](sqlite3_file*) { return SQLITE_IOCAP_POWERSAFE_OVERWRITE; };
  methods.xShmMap = [](sqlite3_file* file, int number, int size, int, void volatile** region) {
    auto& regions = own(file).shared_memory;
    while (std::ssize(regions) <= number) regions.emplace_back(size, '\0');
    *region = regions[static_cast<std::size_t>(number)].data();
    return SQLITE_OK;
  };
  methods.xShmLock = [](sqlite3_file*, int, int, int) { return SQLITE_OK; };
  methods.xShmBarrier = [](sqlite3_file*) {};
  methods.xShmUnmap = [](sqlite3_file* file, int) { return attempt([&] { own(file).shared_memory.clear(); }); };
  return methods;
}

int open_file(sqlite3_vfs* /*vfs*/, const char* name, sqlite3_file* file, int flags, int* given_flags) {
  static const sqlite3_io_methods methods = file_methods();
  file->pMethods = nullptr;
  if (given_flags != nullptr) *given_flags = flags;
  return name == nullptr ? SQLITE_CANTOPEN : attempt([&] {
    auto opened = disk_for(name).open(name, OpenMode::kUpdate);
    if (!opened) opened = disk_for(name).open(name, OpenMode::kReplace);
    new (file) Handle{{&methods}, name, std::move(opened), (flags & SQLITE_OPEN_MAIN_DB) == 0};
  });
}

}  // namespace

void put_sqlite_on(std::function<FileSystem&(const Path&)> disk_of) {
  static sqlite3_vfs vfs = *sqlite3_vfs_find(nullptr);
  disk_for = std::move(disk_of);
  vfs.zName = "simulated";
  vfs.szOsFile = sizeof(Handle);
  vfs.xOpen = open_file;
  vfs.xDelete = [](sqlite3_vfs*, const char* name, int) {
    return attempt([&] {
      disk_for(name).remove(name);
      world().check_alive();
    });
  };
  vfs.xAccess = [](sqlite3_vfs*, const char* name, int, int* exists) {
    return attempt([&] { *exists = disk_for(name).exists(name) ? 1 : 0; });
  };
  sqlite3_vfs_register(&vfs, 1);
}

}  // namespace redogate::simulation
