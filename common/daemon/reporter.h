// Keeps a group's statistics, and writes them to its report when the parameters say.
#pragma once

#include <functional>

#include "common/daemon/statistics.h"

namespace redogate {

class Reporter {
 public:
  Reporter(const Home& home, const Settings& settings);

  Statistics& statistics() { return statistics_; }
  void tend(Timestamp now);  // About once a second.
  void save();
  void report_statistics();  // Of this run, or since the last report under RESETREPORTSTATS.

 private:
  void report_count(Timestamp now, std::uint64_t records);

  const Home& home_;
  const Settings& settings_;
  Statistics statistics_;
  Counts saved_sum_;
  std::map<Statistics::Pair, Counts> unreported_from_;
  Timestamp unreported_since_;
  Alarm statistics_alarm_;
  Alarm rollover_alarm_;

  Timestamp started_;
  std::uint64_t records_before_start_;
  Timestamp last_count_time_;
  std::uint64_t last_count_ = 0;
};

// Failing to write what is only for display must not stop the work, or hide the cause of an abend.
void for_display(const std::function<void()>& write);

}  // namespace redogate
