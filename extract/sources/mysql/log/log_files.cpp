#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "common/base/text.h"
#include "common/base/waiting.h"
#include "extract/sources/mysql/events/events.h"
#include "extract/sources/mysql/log/log.h"

namespace redogate::extract::binlog {
namespace {

constexpr Bytes kBinlogMagic =
    "\xFE"
    "bin";
constexpr std::size_t kBytesOfRead = kMiB;

struct FileName {
  std::string stem;
  std::size_t digits;
  std::string whole;

  friend auto operator<=>(const FileName&, const FileName&) = default;
};

class LogFiles final : public Log {
 public:
  LogFiles(FileSystem& files, std::vector<Path> folders, const GtidSet& read)
      : files_{files}, folders_{std::move(folders)}, watch_{folders_.front()} {
    std::optional<std::pair<std::uint64_t, FileName>> best;
    for (const FileName& name : list()) {
      const std::optional<GtidSet> before = logged_before(name);
      if (before && read.contains(*before) && (!best || before->count() >= best->first)) best = {before->count(), name};
    }
    if (!best) {
      throw missing_log_error(
          fmt::format("no binlog in {} reaches back to \"{}\"; one that is encrypted or paged cannot be read",
                      folders_.front().string(), read.text()));
    }
    open(best->second);
  }

  // A file is whole once there is a later one, so that is looked for before the last read.
  Bytes next() override {
    Bytes event = next_in_file(true);
    if (!event.empty()) return event;
    watch_.clear();
    for (;;) {
      const std::set<FileName> names = list();
      const auto later = names.upper_bound(name_);
      event = next_in_file(true);
      if (!event.empty() || later == names.end() || later->stem != name_.stem) return event;
      open(*later);
    }
  }
  int fd() const override { return watch_.fd(); }
  const std::string& file() const override { return name_.whole; }

 private:
  std::set<FileName> list() const {
    constexpr std::size_t kFewestDigits = 6;
    std::set<FileName> names;
    for (const Path& folder : folders_) {
      for (const std::string& name : files_.list(folder)) {
        const std::size_t dot = name.find_last_not_of("0123456789");
        if (dot != std::string::npos && name[dot] == '.' && name.size() - dot > kFewestDigits &&
            name.find("relay") == std::string::npos)
          names.insert({name.substr(0, dot), name.size() - dot, name});
      }
    }
    return names;
  }

  void open(const FileName& name) {
    name_ = name;
    file_.reset();
    for (const Path& folder : folders_) {
      if (!file_) file_ = files_.open(folder / name.whole, OpenMode::kRead);
    }
    buffer_.clear();
    given_ = 0;
    offset_ = kBinlogMagic.size();
  }

  // Nothing if it is no binlog that can be read, or has only just been made.
  std::optional<GtidSet> logged_before(const FileName& name) {
    open(name);
    std::string magic(kBinlogMagic.size(), '\0');
    if (!file_ || file_->read(0, magic) != magic.size() || magic != kBinlogMagic) return std::nullopt;
    const Bytes format = next_in_file(false);
    const bool has_checksums = !format.empty() && format_has_checksums(format);
    const Bytes second = next_in_file(false);
    if (second.empty()) return std::nullopt;
    const Event event = read_event(second, has_checksums);
    if (event.type == EventType::kGtidList) return GtidSet::of_mariadb_event(event.body);
    return event.type == EventType::kEarlierGtids ? std::optional{GtidSet::of_mysql_event(event.body)} : std::nullopt;
  }

  // The server writes before it syncs, and a power cut could take back what was only written.
  Bytes next_in_file(bool is_for_capture) {
    for (;;) {
      const Bytes rest = buffer_.view().substr(given_);
      const std::size_t wanted = rest.size() < kEventHeaderBytes ? kEventHeaderBytes : size_of_event(rest);
      if (rest.size() >= wanted) return buffer_.view().substr(std::exchange(given_, given_ + wanted), wanted);
      const std::size_t kept = rest.size();
      if (!file_ || file_->size() < offset_ + wanted - kept) return {};
      buffer_.erase_front(std::exchange(given_, 0));
      const std::size_t room = std::max(wanted - kept, is_for_capture ? kBytesOfRead : kKiB);
      const std::size_t got = file_->read(offset_, {buffer_.extend(room), room});
      buffer_.truncate(kept + got);
      offset_ += got;
      if (is_for_capture) file_->sync();
    }
  }

  FileSystem& files_;
  std::vector<Path> folders_;
  DirectoryWatch watch_;
  FileName name_;
  std::unique_ptr<File> file_;
  std::uint64_t offset_ = 0;  // Of the buffer's end.
  ByteBuffer buffer_;
  std::size_t given_ = 0;
};

}  // namespace

std::unique_ptr<Log> open_log_files(FileSystem& files, std::vector<Path> folders, const GtidSet& read) {
  return std::make_unique<LogFiles>(files, std::move(folders), read);
}

}  // namespace redogate::extract::binlog
