// A group's counters for each table. They survive a restart; a kill may lose the last second of counting.
#pragma once

#include <array>
#include <map>

#include "common/change/change.h"
#include "common/daemon/home.h"

namespace redogate {

// Stored by position: add at the end only.
enum class Counter : std::uint8_t {
  kInserts,
  kUpdates,
  kDeletes,
  kTruncates,
  kDiscards,
  kInsertCollisions,
  kUpdateCollisions,
  kKeyUpdateCollisions,
  kDeleteCollisions,
  kIgnored,
  kInsertConflicts,  // The five kinds of RESOLVECONFLICT, in the order of Conflict.
  kUpdateConflicts,
  kMissingUpdateConflicts,
  kDeleteConflicts,
  kMissingDeleteConflicts,
  kExceptions,
  kErrorsIgnored,
};

std::string_view to_string(Counter counter);  // "update collisions"

struct Counts {
  std::array<std::uint64_t, static_cast<std::size_t>(Counter::kErrorsIgnored) + 1> values{};

  std::uint64_t& operator[](Counter counter) { return values[static_cast<std::size_t>(counter)]; }
  std::uint64_t operator[](Counter counter) const { return values[static_cast<std::size_t>(counter)]; }
  std::uint64_t& operator[](Operation operation) { return values[static_cast<std::size_t>(operation) - 1]; }
  std::uint64_t operations() const;
  std::uint64_t collisions() const;

  Counts& operator+=(const Counts& more);
  friend Counts operator-(Counts later, const Counts& earlier);
  friend bool operator==(const Counts&, const Counts&) = default;
};

std::string summarize(const Counts& counts);  // "3 inserts, 1 update collisions": those that are not zero.

enum class Period : std::uint8_t { kTotal, kDaily, kHourly, kLatest };

class Statistics {
 public:
  struct Pair {
    TableName source;
    TableName target;

    friend auto operator<=>(const Pair&, const Pair&) = default;
  };

  // Counting starts afresh if there is no file, or a damaged one.
  static Statistics load(const Home& home, const std::string& group);
  void save(const Home& home, const std::string& group) const;

  Counts& counts_of(const Pair& pair) { return tables_[pair].total; }  // The reference stays good.
  // Begins a new day or hour if `now` is in one. Call it before counting, and before reading.
  void advance(Timestamp now);
  void reset_latest(Timestamp now) { begin_period(Period::kLatest, now); }

  Timestamp since(Period period) const { return since_[static_cast<std::size_t>(period)]; }
  std::map<Pair, Counts> during(Period period) const;
  Counts sum() const;

 private:
  static constexpr std::size_t kPeriods = 4;
  struct Table {
    Counts total;
    std::array<Counts, kPeriods> before;  // The total when each period began.
  };

  void begin_period(Period period, Timestamp at);

  std::array<Timestamp, kPeriods> since_{};
  std::map<Pair, Table> tables_;
};

}  // namespace redogate
