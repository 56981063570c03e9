// Decides which timeline of an archive is the source's.
//
// The archive cannot tell: a test restore leaves the same files as a failover. So a newer timeline is followed only on
// the word of the source or of the operator. Without either, a branch that left before the position is passed by, since
// what has been captured is no part of it, and any other stops the extract.
#pragma once

#include "extract/sources/postgres_wal/log/log_folders.h"
#include "extract/sources/postgres_wal/log/source_server.h"
#include "extract/sources/postgres_wal/log/timeline_choice.h"

namespace redogate::extract {

class TimelineGuide {
 public:
  // `reached` is where the extract's checkpoint is.
  TimelineGuide(const Home& home, std::string group, const SourceServer& server, Csn reached);

  // `present` has the timelines whose history files are in `archives`. Throws if there is no telling.
  std::uint32_t timeline_to_read(const LogFolders& archives, const std::set<std::uint32_t>& present, Lsn position);

 private:
  std::uint32_t current() const { return std::max(reached_.timeline, choice_.chosen); }
  void take_word_of_source(const LogFolders& archives, const std::set<std::uint32_t>& present, std::uint32_t timeline);
  void pass_by_or_stop(const TimelineHistory& branch, Lsn position, std::string_view why_unknown) const;

  const Home& home_;
  std::string group_;
  const SourceServer& server_;
  Csn reached_;
  TimelineChoice choice_;
  std::set<std::uint32_t> judged_;
  Instant next_question_{};
};

}  // namespace redogate::extract
