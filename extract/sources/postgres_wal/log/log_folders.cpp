#include "extract/sources/postgres_wal/log/log_folders.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"

namespace redogate::extract {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kLargestHistoryBytes = kMiB;

// A tool that sets a file's size first and fills it afterwards shows no other sign of being at work.
bool was_just_written(const Path& file) {
  constexpr auto kQuietTime = 3s;
  std::error_code error;
  const auto written = std::filesystem::last_write_time(file, error);
  return !error && std::chrono::abs(std::filesystem::file_time_type::clock::now() - written) < kQuietTime;
}

Error incomplete(const Path& file) {
  return {Code::kWalIncomplete, fmt::format("WAL file {} is incomplete; it may still be being copied", file.string()),
          "If nothing is copying it, copy it again."};
}

}  // namespace

std::string segment_name(const SourceIdentity& identity, const TimelineHistory& history, Lsn at) {
  return identity.segment_name(history.timeline_at(identity.segment_start(at) + (identity.segment_bytes - 1)), at);
}

LogFolders::LogFolders(FileSystem& files, const SourceIdentity& identity, Path online, std::vector<Path> archives)
    : files_{&files}, identity_{&identity}, online_{std::move(online)}, archives_{std::move(archives)} {}

std::vector<LogFile> LogFolders::open_copies(const std::string& name) const {
  std::vector<LogFile> copies;
  const auto look_in = [&](const Path& folder) {
    for (const std::string_view suffix : kLogFileSuffixes) {
      if (auto file = LogFile::open(*files_, (folder / name) += suffix)) copies.push_back(std::move(*file));
    }
  };
  if (!online_.empty()) look_in(online_);
  if (copies.empty()) std::ranges::for_each(archives_, look_in);
  return copies;
}

std::optional<LogFile> LogFolders::open_segment(const std::string& name) const {
  std::vector<LogFile> copies = open_copies(name);
  if (copies.empty()) return std::nullopt;
  return std::move(
      *std::find_if(copies.begin(), std::prev(copies.end()), [&](LogFile& copy) { return is_whole(copy); }));
}

// A damaged segment counts as whole once nothing is writing it. Reading it then abends, where waiting would never end.
bool LogFolders::is_whole(LogFile& segment) const {
  try {
    return segment.has_byte_at(identity_->segment_bytes - 1);
  } catch (const Error& error) {
    if (error.code() != Code::kWalDamaged) throw;
    return !was_just_written(segment.path());
  }
}

TimelineHistory LogFolders::read_history(std::uint32_t timeline) const {
  const std::string name = TimelineHistory::file_name(timeline);
  std::vector<LogFile> copies = open_copies(name);
  if (copies.empty()) throw missing("timeline history " + name);
  LogFile* file = &copies.front();
  std::string content(kLargestHistoryBytes, '\0');
  content.resize(file->read(0, content));
  if (!content.ends_with('\n') && was_just_written(file->path())) throw incomplete(file->path());
  return TimelineHistory::parse(timeline, content, file->path().string());
}

std::size_t LogFolders::read(const TimelineHistory& history, Lsn from, std::span<char> into) {
  if (const std::string name = segment_name(*identity_, history, from); !open_file_ || name != open_name_) {
    open_name_ = name;
    open_file_ = open_segment(name);
    if (!open_file_) throw missing("WAL segment " + name);
  }
  try {
    if (const std::size_t size = open_file_->read(from.value % identity_->segment_bytes, into); size > 0) return size;
  } catch (const Error& error) {
    if (error.code() == Code::kWalDamaged) distrust();
    throw;
  }
  const LogFile file = *std::exchange(open_file_, std::nullopt);
  if (!is_online(file)) throw incomplete(file.path());
  throw Error{Code::kWalDamaged,
              fmt::format("WAL segment {} is damaged: it ends before LSN {}", file.path().string(), to_string(from)),
              "Replace the segment with a good copy, from the archive or a standby, and start the extract again."};
}

void LogFolders::distrust() {
  const auto file = std::exchange(open_file_, std::nullopt);
  if (file && !is_online(*file) && was_just_written(file->path())) throw incomplete(file->path());
}

std::string LogFolders::describe(const TimelineHistory& history, Lsn at) const {
  const std::string name = segment_name(*identity_, history, at);
  return open_file_ && name == open_name_ ? open_file_->path().string() : name;
}

Error LogFolders::missing(std::string_view what) const {
  std::vector<std::string> folders{archives_.begin(), archives_.end()};
  if (!online_.empty()) folders.insert(folders.begin(), online_);
  return {Code::kWalMissing, fmt::format("{} is missing from {}", what, join(folders, " and ")),
          "Restore it, or name an archive that has it with TRANLOGOPTIONS ALTARCHIVELOGDEST. If it is gone for good, "
          "run ALTER EXTRACT with BEGIN NOW and load the target afresh."};
}

}  // namespace redogate::extract
