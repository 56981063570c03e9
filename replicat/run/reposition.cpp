#include "replicat/run/reposition.h"

#include <fmt/core.h>

#include <set>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/trail/reader.h"
#include "replicat/run/checkpoint.h"
#include "replicat/targets/kinds.h"

namespace redogate::replicat {
namespace {

using Event = trail::Reader::Event;

// A whole transaction, as seen in passing.
struct Passed {
  Transaction transaction;
  TrailPosition begin{};
  TrailPosition commit{};
  std::uint64_t changes = 0;
  std::set<std::string> tables{};
};

std::optional<Passed> next_transaction(trail::Reader& reader) {
  for (Passed passed;;) {
    switch (reader.next()) {
      case Event::kBegin: passed = {reader.transaction(), reader.position()}; break;
      case Event::kChange:
        ++passed.changes;
        passed.tables.insert(to_string(reader.table()->name));
        break;
      case Event::kObjectChange: ++passed.changes; break;
      case Event::kCommit: passed.commit = reader.position(); return passed;
      case Event::kCutBack: break;
      case Event::kDry: return std::nullopt;
    }
  }
}

class Mover {
 public:
  Mover(const Home& home, const Settings& settings)
      : home_{home},
        group_{settings.group},
        checkpoint_{read_checkpoint(home, group_)},
        trail_{home.resolve(checkpoint_.trail)} {
    if (!identify_trail(home, checkpoint_)) {
      throw Error{Code::kTrailMissing, fmt::format("trail {} has no files", trail_.string()), ""};
    }
    target_ = open_target(home, settings, checkpoint_.key(group_), nullptr);
    position_ = find_position(home, group_, checkpoint_, *target_);
    if (ParallelWriters* writers = target_->parallel_writers()) ahead_ = writers->take_over(position_);
  }

  std::string skip_one() {
    trail::Reader reader{home_.files(), trail_, position_};
    const auto next = next_transaction(reader);
    if (!next) throw Error{Code::kCommand, "the trail has no whole transaction after the checkpoint to skip", ""};
    move_after(*next, checkpoint_.filter);
    return fmt::format("skipped transaction {} with CSN {} at {}: {} change(s) to {}", next->transaction.xid,
                       to_string(next->transaction.csn), trail::describe(trail_, next->begin), next->changes,
                       join(std::vector<std::string>{next->tables.begin(), next->tables.end()}, ", "));
  }

  // To just before the first transaction that `is_first` accepts. With none, to the end, with `filter` for the rest.
  std::string move_before(const std::function<bool(const Passed&)>& is_first, const StartFilter& filter) {
    const std::uint32_t oldest = trail::list_files(home_.files(), trail_).front();
    const trail::FileHeader header = trail::BlockReader::open(home_.files(), trail_, oldest).value().file_header();
    Passed last{{.csn = header.last_commit}, {}, {oldest, 0}};
    trail::Reader reader{home_.files(), trail_, std::nullopt};
    std::uint64_t skipped = 0;
    std::uint64_t repeated = 0;
    auto next = next_transaction(reader);
    // The oldest file may begin inside a transaction, which can then never be the first.
    for (bool partial = header.begins_in_transaction; next && (!is_first(*next) || partial); partial = false) {
      if (!is_applied(next->transaction.csn)) ++skipped;
      last = *std::exchange(next, next_transaction(reader));
    }
    const bool found = next.has_value();
    if (found && filter.is_set() && oldest > 0 && (last.commit.offset == 0 || is_first(last))) {
      throw Error{Code::kCommand,
                  fmt::format("the files before {} are gone, and may have held transactions of that time",
                              trail::file_path(trail_, oldest).string()),
                  fmt::format("To begin with what is left, use EXTSEQNO {}.", oldest)};
    }
    // A move back also forgets what was applied out of order.
    Csn furthest = position_;
    for (const AppliedAhead& range : ahead_)
      furthest = last.transaction.csn <= position_ ? std::max(furthest, range.last) : furthest;
    for (; next && next->transaction.csn <= furthest; next = next_transaction(reader))
      repeated += is_applied(next->transaction.csn) ? 1 : 0;
    move_after(last, found ? StartFilter{} : filter);
    return fmt::format("moved from after CSN {} to after CSN {}: {} transaction(s) skipped, {} to be applied again{}{}",
                       to_string(position_), to_string(last.transaction.csn), skipped, repeated,
                       position_ < header.last_commit ? "; those in the files that are gone are skipped too" : "",
                       found || !filter.is_set() ? "" : "; it will also skip " + to_string(filter));
  }

  Error inside(const Passed& passed, TrailPosition position) const {
    return {Code::kCommand,
            fmt::format("{} is inside transaction {}, which begins at {}", trail::describe(trail_, position),
                        passed.transaction.xid, trail::describe(trail_, passed.begin)),
            "Give that position, or one after the transaction's end."};
  }

  void check_exists(TrailPosition position) const {
    const Path path = trail::file_path(trail_, position.sequence);
    const auto file = home_.files().open(path, OpenMode::kRead);
    if (!file || file->size() < position.offset) {
      throw Error{Code::kCommand, fmt::format("the trail has no {}", trail::describe(trail_, position)), ""};
    }
  }

 private:
  bool is_applied(Csn csn) const {
    return csn <= position_ || std::ranges::any_of(ahead_, [&](const AppliedAhead& range) {
             return range.after < csn && csn <= range.last;
           });
  }

  // The file may lag behind the target, but must never be ahead of it.
  void move_after(const Passed& last, const StartFilter& filter) {
    checkpoint_.filter = filter;
    const Applied applied{last.transaction.csn, last.transaction.commit_time, last.commit};
    if (applied.csn < checkpoint_.durable.csn) checkpoint_.durable = applied;
    write_checkpoint(home_, group_, checkpoint_);
    target_->begin(position_, last.transaction);
    ParallelWriters* const writers = target_->parallel_writers();
    if (writers != nullptr && applied.csn <= position_) writers->forget_applied_ahead();
    target_->commit();
    target_->make_durable();
    checkpoint_.durable = applied;
    write_checkpoint(home_, group_, checkpoint_);
  }

  const Home& home_;
  const std::string& group_;
  Checkpoint checkpoint_;
  Path trail_;
  std::unique_ptr<Target> target_;
  Csn position_;
  std::vector<AppliedAhead> ahead_;
};

}  // namespace

std::string skip_next_transaction(const Home& home, const Settings& settings) {
  return Mover{home, settings}.skip_one();
}

std::string move_to_time(const Home& home, const Settings& settings, Timestamp first_commit) {
  return Mover{home, settings}.move_before(
      [&](const Passed& passed) { return passed.transaction.commit_time >= first_commit; },
      {.first_time = first_commit});
}

std::string move_to_position(const Home& home, const Settings& settings, TrailPosition position) {
  Mover mover{home, settings};
  mover.check_exists(position);
  return mover.move_before(
      [&](const Passed& passed) {
        if (passed.begin < position && position <= passed.commit) throw mover.inside(passed, position);
        return position <= passed.begin;
      },
      {});
}

}  // namespace redogate::replicat
