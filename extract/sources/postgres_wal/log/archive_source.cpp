#include "extract/sources/postgres_wal/log/archive_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "common/base/text.h"
#include "extract/sources/postgres_wal/log/archived_name.h"
#include "extract/sources/postgres_wal/log/fixed_log.h"
#include "extract/sources/postgres_wal/log/partial_segment.h"

namespace redogate::extract {
namespace {

using namespace std::chrono_literals;

constexpr Duration kPollInterval = 1s;  // For archives that inotify cannot see into.
constexpr Duration kShortestPollInterval = 50ms;
constexpr Duration kPatienceWithGaps = 5s;  // Parallel archivers deliver out of order.
constexpr Duration kCommandCheckInterval = 1min;
constexpr std::uint64_t kFarthestLookAhead = 256;  // In segments.

// XLogFileName is three fields of eight digits: the timeline, the LSN's high half, and the segment within that.
Lsn start_of_segment(const SourceIdentity& identity, const std::string& name) {
  const auto field = [&](std::size_t index) { return std::stoull(name.substr(index * 8, 8), nullptr, 16); };
  return {(field(1) << 32) + field(2) * identity.segment_bytes};
}

}  // namespace

ArchiveSource::ArchiveSource(FileSystem& files, const SourceIdentity& identity, std::uint32_t first_timeline,
                             SharedArchives archives, TimelineGuide guide)
    : files_{files},
      identity_{identity},
      archives_{std::move(archives)},
      folders_{files, identity, {}, archives_},
      guide_{std::move(guide)},
      history_{first_timeline} {
  if (const auto folder = archives_->first_folder()) watch(*folder);
}

void ArchiveSource::watch(const Path& folder) {
  if (std::exchange(watched_, folder) != folder) watch_.emplace(folder);
}

Lsn ArchiveSource::poll(Lsn position) {
  const auto end = [&] { return std::max(next_segment_, partial_end_); };
  const auto since = steady_clock() - polled_;
  if (since < kShortestPollInterval || (!(watch_ && watch_->clear()) && since < kPollInterval)) return end();
  const ArchiveSurvey survey = archives_->survey();
  if (survey.problem) throw Error{*survey.problem};
  const std::set<std::uint32_t> timelines = archives_->timelines(history_.current());
  if (const std::uint32_t timeline = guide_.timeline_to_read(folders_, timelines, position);
      timeline != history_.current()) {
    history_ = folders_.read_history(timeline);
    next_segment_ = partial_end_ = {};
    settled_partial_.reset();
  }
  next_segment_ = std::max(next_segment_, identity_.segment_start(position));
  const Lsn before = next_segment_;
  pass_listed_segments(survey);
  pass_next_segments();
  if (next_segment_ != before) {
    next_command_check_ = steady_clock() + kCommandCheckInterval;
    settled_partial_.reset();
    folders_.close();  // It may be a partial file that has been overtaken.
  } else if (archives_->has_command()) {
    check_command();
  } else {
    check_nothing_is_overlooked(survey, timelines);
  }
  look_into_partial(position);
  polled_ = steady_clock();
  return end();
}

bool ArchiveSource::has_whole(Lsn segment) {
  auto file = folders_.open_segment(name_at(segment));
  if (!file) return false;
  const bool is_whole = folders_.is_whole(*file);
  if (!is_whole) archives_->forget_fetched();
  return is_whole;
}

// A segment that is missing before these is then named by read().
void ArchiveSource::pass_listed_segments(const ArchiveSurvey& survey) {
  for (const std::string& name : survey.partials) {
    if (const Lsn start = start_of_segment(identity_, name); name == name_at(start))
      next_segment_ = std::max(next_segment_, start);
  }
  for (const std::string& name : std::views::reverse(survey.segments)) {
    const Lsn start = start_of_segment(identity_, name);
    if (start >= next_segment_ && name == name_at(start) && has_whole(start))
      next_segment_ = start + identity_.segment_bytes;
  }
}

// Those that are newer than the survey, or that only the command has. Strides double and then halve, so that few
// segments of a long backlog are fetched twice.
void ArchiveSource::pass_next_segments() {
  const auto pass = [&](std::uint64_t count) {
    if (!has_whole(next_segment_ + (count - 1) * identity_.segment_bytes)) return false;
    next_segment_ = next_segment_ + count * identity_.segment_bytes;
    return true;
  };
  std::uint64_t stride = 1;
  while (pass(stride)) stride *= 2;
  while ((stride /= 2) > 0) pass(stride);
}

void ArchiveSource::look_into_partial(Lsn position) {
  const std::string name = name_at(next_segment_);
  const auto partial = archives_->open_partial(name);
  if (!partial) return;
  watch(partial->path().parent_path());
  std::error_code renamed;
  const auto written = std::filesystem::last_write_time(partial->path(), renamed);
  if (written == settled_partial_) return;
  settled_partial_ = was_just_written(partial->path()) ? std::nullopt : std::optional{written};
  folders_.allow_partial(name);
  FixedLog log{files_, identity_, archives_, history_, {}};
  partial_end_ =
      end_of_whole_records(log, identity_, next_segment_, std::max(position, partial_end_)).value_or(partial_end_);
}

// For a poll that found no new segment: the archive may have gone on in a way that cannot be followed.
void ArchiveSource::check_nothing_is_overlooked(const ArchiveSurvey& survey,
                                                const std::set<std::uint32_t>& timelines) const {
  for (const auto& [name, file] : survey.strange_segments) {
    const Lsn start = start_of_segment(identity_, name);
    if (start >= next_segment_ && name == name_at(start) && files_.exists(file)) throw strange_segment_error(file);
  }
  for (const std::string& name : survey.segments) {
    const std::uint32_t timeline = ArchivedName{name}.timeline;
    if (timeline <= history_.current() || timelines.contains(timeline) ||
        start_of_segment(identity_, name) < next_segment_)
      continue;
    throw Error{Code::kWalIncomplete,
                fmt::format("the archive has segment {}, and not {}, which says where that timeline began", name,
                            TimelineHistory::file_name(timeline)),
                "Copy that file there, from pg_wal of the server that wrote the segment."};
  }
}

bool ArchiveSource::still_has_segment_before(Lsn segment) {
  archives_->forget_fetched();
  return has_whole(Lsn{segment.value - identity_.segment_bytes});
}

// A command fails in the same way for a segment that is not archived yet, for a gap, and for a password that has
// expired. So it is believed only as long as it gives the segment before, and none that comes later.
void ArchiveSource::check_command() {
  if (steady_clock() < next_command_check_) return;
  for (std::uint64_t ahead = 1; ahead <= kFarthestLookAhead; ahead *= 2) {
    if (!has_whole(next_segment_ + ahead * identity_.segment_bytes)) continue;
    next_segment_ = next_segment_ + (ahead + 1) * identity_.segment_bytes;
    return;
  }
  if (!still_has_segment_before(next_segment_)) {
    throw Error{Code::kWalIncomplete,
                fmt::format("neither segment {} nor the one before it can be had from {}", name_at(next_segment_),
                            join(archives_->descriptions(), " or ")),
                "If the archive is new, run SELECT pg_switch_wal() on the source. Otherwise the command does not work, "
                "or the archive has dropped that log."};
  }
  next_command_check_ = steady_clock() + kCommandCheckInterval;
}

std::size_t ArchiveSource::read(Lsn from, std::span<char> into) {
  try {
    const std::size_t size = folders_.read(history_, from, into);
    missing_since_.reset();
    was_in_reach_ = false;
    return size;
  } catch (const Error& error) {
    if (error.code() != Code::kWalMissing) throw;
    if (!missing_since_) missing_since_ = steady_clock();
    if (steady_clock() - *missing_since_ > kPatienceWithGaps) {
      if (!archives_->has_command()) throw;
      // While the command gives nothing at all, the archive is out of reach. It may have come back just now.
      const bool is_in_reach = still_has_segment_before(next_segment_);
      if (std::exchange(was_in_reach_, is_in_reach) && is_in_reach) throw;
      missing_since_.reset();
    }
    throw Error{Code::kWalIncomplete, fmt::format("{}, though later ones have been there", error.cause()), ""};
  }
}

LogSource::Wakeup ArchiveSource::wakeup() {
  const auto since = std::chrono::duration_cast<Duration>(steady_clock() - polled_);
  if (since < kShortestPollInterval) return {-1, kShortestPollInterval - since};
  return {watch_ ? watch_->fd() : -1, kPollInterval};
}

}  // namespace redogate::extract
