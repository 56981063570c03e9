#include "extract/sources/postgres_wal/log/archive_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace redogate::extract {
namespace {

using namespace std::chrono_literals;

constexpr Duration kListingInterval = 1s;  // For archives that inotify cannot see into.
constexpr Duration kShortestListingInterval = 50ms;
constexpr Duration kPatienceWithGaps = 5s;      // Parallel archivers deliver out of order.
constexpr std::size_t kSegmentNameLength = 24;  // XLOG_FNAME_LEN

// XLogFileName is three fields of eight digits: the timeline, the LSN's high half, and the segment within that.
std::optional<std::uint32_t> hex_field(std::string_view name, std::size_t index) {
  const std::string_view digits = name.substr(std::min(index * 8, name.size()), 8);
  std::uint32_t value = 0;
  const bool whole = std::from_chars(digits.begin(), digits.end(), value, 16).ptr == digits.end();
  return whole && digits.size() == 8 ? std::optional{value} : std::nullopt;
}

std::string_view without_suffix(std::string_view name) {
  for (const std::string_view suffix : kLogFileSuffixes) {
    if (!suffix.empty() && name.ends_with(suffix)) return name.substr(0, name.size() - suffix.size());
  }
  return name;
}

std::vector<std::string> list_names(FileSystem& files, const std::vector<Path>& archives) {
  std::vector<std::string> names;
  for (const Path& archive : archives) {
    if (!files.exists(archive)) throw_system_error(ENOENT, "open the archive", archive.string());
    for (const std::string& name : files.list(archive)) names.emplace_back(without_suffix(name));
  }
  return names;
}

std::set<std::uint32_t> timelines_in(const std::vector<std::string>& names) {
  std::set<std::uint32_t> timelines;
  for (const std::string& name : names) {
    const auto timeline = hex_field(name, 0);
    if (timeline && name == TimelineHistory::file_name(*timeline)) timelines.insert(*timeline);
  }
  return timelines;
}

}  // namespace

std::set<std::uint32_t> list_timelines(FileSystem& files, const std::vector<Path>& archives) {
  return timelines_in(list_names(files, archives));
}

ArchiveSource::ArchiveSource(FileSystem& files, const SourceIdentity& identity, std::uint32_t first_timeline,
                             std::vector<Path> archives, TimelineGuide guide)
    : files_{files},
      identity_{identity},
      archives_{std::move(archives)},
      folders_{files, identity, {}, archives_},
      watch_{archives_.front()},
      guide_{std::move(guide)},
      history_{first_timeline} {}

Lsn ArchiveSource::poll(Lsn position) {
  const auto since = steady_clock() - listed_;
  if (since < kShortestListingInterval || (!watch_.clear() && since < kListingInterval)) return end_;
  const std::vector<std::string> names = list_names(files_, archives_);
  const std::uint32_t timeline = guide_.timeline_to_read(folders_, timelines_in(names), position);
  if (timeline != history_.current()) {
    history_ = folders_.read_history(timeline);
    end_ = {};
  }
  end_ = find_end(names);
  listed_ = steady_clock();
  return end_;
}

// The end of the newest segment of this history that is wholly there.
Lsn ArchiveSource::find_end(const std::vector<std::string>& names) const {
  std::vector<Lsn> starts;
  for (const std::string& name : names) {
    const auto high = hex_field(name, 1);
    const auto low = hex_field(name, 2);
    if (name.size() != kSegmentNameLength || !high || !low) continue;
    const Lsn start{(std::uint64_t{*high} << 32) + *low * identity_.segment_bytes};
    if (start >= end_ && name == segment_name(identity_, history_, start)) starts.push_back(start);
  }
  for (std::ranges::sort(starts); !starts.empty(); starts.pop_back()) {
    auto file = folders_.open_segment(segment_name(identity_, history_, starts.back()));
    if (file && folders_.is_whole(*file)) return starts.back() + identity_.segment_bytes;
  }
  return end_;
}

std::size_t ArchiveSource::read(Lsn from, std::span<char> into) {
  try {
    const std::size_t size = folders_.read(history_, from, into);
    missing_since_.reset();
    return size;
  } catch (const Error& error) {
    if (error.code() != Code::kWalMissing) throw;
    if (!missing_since_) missing_since_ = steady_clock();
    if (steady_clock() - *missing_since_ > kPatienceWithGaps) throw;
    throw Error{Code::kWalIncomplete, fmt::format("{}, though later ones are there", error.cause()), ""};
  }
}

LogSource::Wakeup ArchiveSource::wakeup() {
  const auto since = std::chrono::duration_cast<Duration>(steady_clock() - listed_);
  if (since < kShortestListingInterval) return {-1, kShortestListingInterval - since};
  return {watch_.fd(), kListingInterval};
}

}  // namespace redogate::extract
