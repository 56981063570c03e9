#include "common/daemon/patient_file_system.h"

#include "common/daemon/outage.h"

namespace redogate {
namespace {

template <typename Call>
void until_there_is_room(Daemon& daemon, Call call) {
  for (Outage outage{daemon};;) {
    try {
      call();
      return outage.end();
    } catch (const Error& error) {
      if (error.code() != Code::kDiskFull) throw;
      try {
        daemon.refuse_requests(error);
        outage.wait(error);
      } catch (const StopRequested&) {
        throw StoppedMidway{};
      }
    }
  }
}

class PatientFile final : public File {
 public:
  PatientFile(Daemon& daemon, std::unique_ptr<File> file) : daemon_{daemon}, file_{std::move(file)} {}

  void write(std::uint64_t offset, Bytes bytes) override {
    until_there_is_room(daemon_, [&] { file_->write(offset, bytes); });
  }
  std::size_t read(std::uint64_t offset, std::span<char> into) override { return file_->read(offset, into); }
  std::uint64_t size() override { return file_->size(); }
  void uncache_before(std::uint64_t offset) override { file_->uncache_before(offset); }
  void truncate(std::uint64_t size) override { file_->truncate(size); }
  void sync() override { file_->sync(); }

 private:
  Daemon& daemon_;
  std::unique_ptr<File> file_;
};

class PatientFileSystem final : public FileSystem {
 public:
  explicit PatientFileSystem(Daemon& daemon) : daemon_{daemon}, files_{daemon.home().files()} {}

  std::unique_ptr<File> open(const Path& file, OpenMode mode) override {
    std::unique_ptr<File> opened;
    until_there_is_room(daemon_, [&] { opened = files_.open(file, mode); });
    return opened ? std::make_unique<PatientFile>(daemon_, std::move(opened)) : nullptr;
  }
  void rename(const Path& from, const Path& to) override {
    until_there_is_room(daemon_, [&] { files_.rename(from, to); });
  }
  void create_directories(const Path& directory) override {
    until_there_is_room(daemon_, [&] { files_.create_directories(directory); });
  }
  bool link(const Path& existing, const Path& added) override {
    bool linked = false;
    until_there_is_room(daemon_, [&] { linked = files_.link(existing, added); });
    return linked;
  }
  void remove(const Path& file) override { files_.remove(file); }
  std::vector<std::string> list(const Path& directory) override { return files_.list(directory); }
  void sync_directory(const Path& directory) override { files_.sync_directory(directory); }

 private:
  Daemon& daemon_;
  FileSystem& files_;
};

}  // namespace

std::unique_ptr<FileSystem> patient_file_system(Daemon& daemon) { return std::make_unique<PatientFileSystem>(daemon); }

}  // namespace redogate
