#include "extract/sources/postgres_wal/recovery/continuity.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "common/change/datetime_text.h"
#include "common/trail/reader.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kMostListed = 50;

Error diverged(std::string_view sign) {
  return {Code::kLogDiverged, fmt::format("the source's log is not the one that was captured: {}", sign),
          "Point the extract at the server that it was reading. If that was restored from a backup, add the extract "
          "again and load the target afresh."};
}

bool is_part_of(const TimelineHistory& history, Csn csn) {
  const auto end = history.end_of(csn.timeline);
  return end && csn.lsn < *end;
}

}  // namespace

void Milestones::expect(Lsn record, std::optional<std::uint32_t> crc) {
  expected_.emplace(record, crc);
  next_ = expected_.begin()->first;
}

void Milestones::pass(const Record& record) {
  for (; !expected_.empty() && expected_.begin()->first <= record.lsn; expected_.erase(expected_.begin())) {
    const auto& [lsn, crc] = *expected_.begin();
    if (lsn != record.lsn || crc.value_or(record.crc) != record.crc) {
      throw diverged(fmt::format("it has another record at LSN {}", to_string(lsn)));
    }
  }
  next_ = expected_.empty() ? Lsn{UINT64_MAX} : expected_.begin()->first;
}

void check_not_shorter(Lsn flushed, Lsn last_record) {
  if (flushed > last_record) return;
  throw diverged(
      fmt::format("it ends at LSN {}, and a record was read at {}", to_string(flushed), to_string(last_record)));
}

void check_trail_is_part_of(const TimelineHistory& history, FileSystem& files, const Path& trail, Csn last_in_trail,
                            std::uint32_t earlier_timelines) {
  if (last_in_trail == Csn{} || is_part_of(history, last_in_trail)) return;
  std::vector<std::string> listed;
  std::uint64_t count = 0;
  trail::Reader reader{files, trail, std::nullopt};
  for (auto event = reader.next(); event != trail::Reader::Event::kDry; event = reader.next()) {
    const Transaction& transaction = reader.transaction();
    const Csn on_server = without_earlier_timelines(transaction.csn, earlier_timelines);
    if (event != trail::Reader::Event::kCommit || is_part_of(history, on_server)) continue;
    if (++count > kMostListed) continue;
    listed.push_back(fmt::format("xid {} at {} ({})", transaction.xid, to_string(transaction.csn),
                                 utc_text(transaction.commit_time)));
  }
  if (count > kMostListed)
    listed.push_back(fmt::format("and {} more up to {}", count - kMostListed, to_string(last_in_trail)));
  throw Error{Code::kTimeline,
              fmt::format("the source is on timeline {}, and trail {} holds {} transaction(s) that it never had: {}",
                          history.current(), trail.string(), count, join(listed, ", ")),
              "DUMP TRAIL shows their rows. Point SOURCEDB at a server that has them; or add the extract again with a "
              "new trail, and load the target afresh."};
}

void check_start_is_part_of(const TimelineHistory& history, LogPoint start) {
  const auto end = history.end_of(start.timeline);
  if (!end || *end >= start.lsn) return;
  throw Error{Code::kTimeline,
              fmt::format("the new primary left timeline {} at LSN {}, before the extract was added at LSN {}",
                          start.timeline, to_string(*end), to_string(start.lsn)),
              "Run ALTER EXTRACT with BEGIN NOW, and load the target afresh."};
}

std::optional<LogPoint> find_fork(const TimelineHistory& history, const ReadPosition& read) {
  const auto end = history.end_of(read.timeline);
  if (!end) {
    throw Error{Code::kTimeline,
                fmt::format("the source is on timeline {}, which does not descend from timeline {}, the one captured",
                            history.current(), read.timeline),
                "Point SOURCEDB at the current primary. If this is it, add the extract again and load the target "
                "afresh."};
  }
  return read.end > *end ? std::optional{LogPoint{read.timeline, *end}} : std::nullopt;
}

}  // namespace redogate::extract
