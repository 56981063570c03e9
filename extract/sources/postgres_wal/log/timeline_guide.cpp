#include "extract/sources/postgres_wal/log/timeline_guide.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/daemon/log.h"

namespace redogate::extract {
namespace {

// A copy that was restored as a test may be made the source later.
constexpr Duration kQuestionInterval = std::chrono::minutes{5};

}  // namespace

TimelineGuide::TimelineGuide(const Home& home, std::string group, const SourceServer& server, Csn reached)
    : home_{home},
      group_{std::move(group)},
      server_{server},
      reached_{reached},
      choice_{read_timeline_choice(home, group_)} {}

std::uint32_t TimelineGuide::timeline_to_read(const LogFolders& archives, const std::set<std::uint32_t>& present,
                                              Lsn position) {
  const std::set<std::uint32_t> newer{present.upper_bound(current()), present.end()};
  if (newer.empty() || (std::ranges::includes(judged_, newer) && steady_clock() < next_question_)) return current();

  std::uint32_t of_source = 0;
  std::string why_unknown;
  std::optional<Lsn> replayed;
  try {
    const SourceServer::Whereabouts source = server_.ask_timeline_once();
    of_source = source.timeline;
    replayed = source.replayed;
    why_unknown = fmt::format("SOURCEDB is still on timeline {}", of_source);
  } catch (const Error& error) {
    why_unknown = error.cause();
  }
  for (const std::uint32_t timeline : newer) {  // A standby has a say only once it has passed the fork.
    if (!replayed || timeline <= of_source || archives.read_history(timeline).end_of(of_source) < replayed) continue;
    throw Error{
        Code::kWalIncomplete,
        fmt::format("the archive has timeline {}, and the standby in SOURCEDB has not come to its fork", timeline),
        "Let the standby catch up, or point SOURCEDB at the primary."};
  }
  if (of_source >= current()) {
    take_word_of_source(archives, present, of_source);
  } else {
    for (const std::uint32_t timeline : newer) {
      if (judged_.contains(timeline) || choice_.dismissed.contains(timeline)) continue;
      pass_by_or_stop(archives.read_history(timeline), std::max(position, reached_.lsn), why_unknown);
    }
  }
  judged_ = newer;
  next_question_ = steady_clock() + kQuestionInterval;
  return current();
}

void TimelineGuide::take_word_of_source(const LogFolders& archives, const std::set<std::uint32_t>& present,
                                        std::uint32_t timeline) {
  if (timeline != current()) {
    if (!present.contains(timeline)) {
      throw Error{Code::kWalIncomplete,
                  fmt::format("the source is on timeline {}, and {} is not in the archive yet", timeline,
                              TimelineHistory::file_name(timeline)),
                  "Check that the new primary archives there."};
    }
    // A standby that cannot see the archive takes a number that a test restore has used.
    const TimelineHistory history = archives.read_history(timeline);
    for (const std::uint32_t dismissed : choice_.dismissed) {
      if (!history.end_of(dismissed)) continue;
      throw Error{Code::kTimeline,
                  fmt::format("the source has gone through timeline {}, but the archive's files of that number were "
                              "found to be another server's",
                              dismissed),
                  fmt::format("Make sure that they are the source's, and run ALTER EXTRACT {}, TIMELINE {}.", group_,
                              timeline)};
    }
  }
  TimelineChoice next = choice_;
  next.choose(timeline, present);
  if (next == choice_) return;
  write_timeline_choice(home_, group_, next);
  for (const std::uint32_t other : next.dismissed) {
    if (choice_.dismissed.contains(other)) continue;
    log_info(Code::kTimeline,
             fmt::format("passing by timeline {} in the archive: the source is on timeline {}", other, timeline));
  }
  choice_ = std::move(next);
}

void TimelineGuide::pass_by_or_stop(const TimelineHistory& branch, Lsn position, std::string_view why_unknown) const {
  const auto fork = branch.end_of(current());
  if (!fork || *fork < position) {
    log_warning(
        Code::kTimeline,
        fmt::format("passing by timeline {0} in the archive, which branched off before LSN {1} of timeline {2}. "
                    "Next step: if the source did move there, run ALTER EXTRACT {3}, TIMELINE {0}.",
                    branch.current(), to_string(position), current(), group_));
    return;
  }
  throw Error{Code::kTimeline,
              fmt::format("the archive has timeline {}, which leaves timeline {} at LSN {}. That is a failover or a "
                          "test restore, and the source cannot tell which: {}",
                          branch.current(), current(), to_string(*fork), why_unknown),
              fmt::format("Point SOURCEDB at the primary. Or run ALTER EXTRACT {0}, TIMELINE {1} to follow it, or "
                          "ALTER EXTRACT {0}, TIMELINE {2} to stay.",
                          group_, branch.current(), current())};
}

}  // namespace redogate::extract
