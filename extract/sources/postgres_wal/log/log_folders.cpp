#include "extract/sources/postgres_wal/log/log_folders.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"
#include "extract/sources/postgres_wal/log/archived_name.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kLargestHistoryBytes = kMiB;

}  // namespace

std::string segment_name(const SourceIdentity& identity, const TimelineHistory& history, Lsn at) {
  return identity.segment_name(history.timeline_at(identity.segment_start(at) + (identity.segment_bytes - 1)), at);
}

LogFolders::LogFolders(FileSystem& files, const SourceIdentity& identity, Path online, SharedArchives archives)
    : files_{&files}, identity_{&identity}, online_{std::move(online)}, archives_{std::move(archives)} {}

std::vector<LogFile> LogFolders::open_copies(const std::string& name) const {
  std::vector<LogFile> copies;
  for (const std::string_view suffix : kLogFileSuffixes) {
    auto file = online_.empty() ? std::nullopt : LogFile::open(*files_, (online_ / name) += suffix);
    if (file) copies.push_back(std::move(*file));
  }
  if (copies.empty()) return archives_->open_copies(name);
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
  if (!content.ends_with('\n') && was_just_written(file->path())) throw incomplete_file_error(file->path());
  return TimelineHistory::parse(timeline, content, file->path().string());
}

std::size_t LogFolders::read(const TimelineHistory& history, Lsn from, std::span<char> into) {
  if (const std::string name = segment_name(*identity_, history, from); !open_file_ || name != open_name_) {
    open_name_ = name;
    open_file_ = open_segment(name);
    if (name == partial_name_ && !(open_file_ && is_whole(*open_file_))) {
      open_file_ = archives_->open_partial(name);
      if (!open_file_) open_file_ = open_segment(name);  // It may just have been renamed.
    }
    if (!open_file_) throw missing("WAL segment " + name);
  }
  try {
    if (const std::size_t size = open_file_->read(from.value % identity_->segment_bytes, into); size > 0) return size;
  } catch (const Error& error) {
    if (error.code() == Code::kWalDamaged) distrust();
    throw;
  }
  const LogFile file = *std::exchange(open_file_, std::nullopt);
  archives_->forget_fetched();
  if (!is_online(file)) throw incomplete_file_error(file.path());
  throw Error{Code::kWalDamaged,
              fmt::format("WAL segment {} is damaged: it ends before LSN {}", file.path().string(), to_string(from)),
              "Replace the segment with a good copy, from the archive or a standby, and start the extract again."};
}

void LogFolders::distrust() {
  const auto file = std::exchange(open_file_, std::nullopt);
  archives_->forget_fetched();
  if (file && !is_online(*file) && was_just_written(file->path())) throw incomplete_file_error(file->path());
}

std::string LogFolders::describe(const TimelineHistory& history, Lsn at) const {
  const std::string name = segment_name(*identity_, history, at);
  return open_file_ && name == open_name_ ? open_file_->path().string() : name;
}

Error LogFolders::missing(std::string_view what) const {
  std::vector<std::string> folders = archives_->descriptions();
  if (!online_.empty()) folders.insert(folders.begin(), online_);
  const std::string cause =
      fmt::format("{} is missing from {}", what, folders.empty() ? "the server" : join(folders, " and "));
  if (const auto problem = archives_->survey().problem)
    return {Code::kWalMissing, fmt::format("{}; {}", cause, problem->cause()), problem->next_step()};
  return {Code::kWalMissing, cause,
          "Restore it, or name an archive that has it with TRANLOGOPTIONS ALTARCHIVELOGDEST. If it is gone for good, "
          "run ALTER EXTRACT with BEGIN NOW and load the target afresh."};
}

}  // namespace redogate::extract
