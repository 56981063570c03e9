#include "extract/run/checkpointer.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/background.h"
#include "common/daemon/log.h"

namespace redogate::extract {
namespace {

using namespace std::chrono_literals;

constexpr Duration kRetryAfterFullDisk = 2s;
constexpr std::uint64_t kBytesBetweenSyncs = 8 * kMiB;

}  // namespace

Checkpointer::Checkpointer(Context surroundings, const BoundedRecoverySettings& settings, Checkpoint durable,
                           std::optional<BrSummary> br)
    : context_{std::move(surroundings)},
      settings_{settings},
      durable_{std::move(durable)},
      br_{br},
      next_normal_{steady_clock() + context_.interval},
      next_br_{std::min(br ? br->taken : durable_.written, wall_clock()) + settings.interval},
      known_redo_point_{durable_.progress.redo_points.back().lsn} {
  for (OpenTransaction* open : context_.capture.open_transactions().oldest_first()) {
    if (deserves_own_file(open->queue.seal())) large_saved_.push_back(open->xid);
  }
}

void Checkpointer::tend() {
  if (finished_.raised()) wait();
  if (running_.valid() || is_rereading()) return;
  const Lsn position = context_.capture.position().end;
  // The server removes old segments at its checkpoint, so ours follows at once.
  const bool normal_due = steady_clock() >= next_normal_ || context_.capture.latest_redo_point() > known_redo_point_;
  bool br_due = settings_.enabled && (wall_clock() >= next_br_ || (normal_due && large_saved_transaction_ended()));
  if (br_due && br_ && br_->position.end == position) {
    br_due = false;
    next_br_ = wall_clock() + settings_.interval;
  }
  if (br_due || !waiting_for_start_.empty()) return start(Kind::kWithBr);
  if (!normal_due) return sync_ahead();
  next_normal_ = steady_clock() + context_.interval;
  if (position != durable_.progress.read.end) start(Kind::kNormal);
}

// In a backlog the disk works all along, so that little is left for a checkpoint or a new trail file to wait for.
void Checkpointer::sync_ahead() {
  const std::uint64_t offsets = context_.trails.sum_of_offsets();
  synced_ahead_ = std::min(synced_ahead_, offsets);
  if (offsets < synced_ahead_ + kBytesBetweenSyncs) return;
  if (syncing_.valid() && syncing_.wait_for(0s) != std::future_status::ready) return;
  if (syncing_.valid()) syncing_.get();
  synced_ahead_ = offsets;
  syncing_ = run_in_background([this] { context_.trails.sync(); });
}

// Its files are kept until the next BR checkpoint, which should then not be hours away.
bool Checkpointer::large_saved_transaction_ended() {
  return std::ranges::any_of(large_saved_, [&](Xid xid) { return !context_.capture.open_transactions().find(xid); });
}

Duration Checkpointer::time_until_due() const {
  const auto normal = std::chrono::duration_cast<Duration>(next_normal_ - steady_clock());
  if (running_.valid() || is_rereading()) return context_.interval;
  return settings_.enabled ? std::min(normal, next_br_ - wall_clock()) : normal;
}

void Checkpointer::take_now(Kind kind) {
  wait();
  if (is_rereading()) return;
  start(settings_.enabled ? kind : Kind::kNormal);
  wait();
}

void Checkpointer::answer_after_next_br(const Request& request) { waiting_for_start_.push_back(request); }

Answer Checkpointer::with_oldest_log(Answer answer) const {
  const LogPoint oldest = oldest_log_needed();
  answer.show("Oldest Log Needed", durable_.describe(oldest));
  return answer.set("oldest_log_needed", durable_.source.segment_name(oldest.timeline, oldest.lsn));
}

void Checkpointer::set_br_interval(Duration interval) {
  next_br_ += interval - std::exchange(settings_.interval, interval);
}

void Checkpointer::start(Kind kind) {
  Capture& capture = context_.capture;
  if (std::exchange(dictionary_version_, capture.dictionary().version()) != capture.dictionary().version()) {
    dictionary_ = to_blob(capture.dictionary());
  }
  const Capture::RestartPoint restart = capture.advance_restart_point();
  Checkpoint next = durable_;
  context_.trails.note_ends(next.trails);
  next.progress = capture.progress();
  next.dictionary = dictionary_;
  next.oldest_open = restart.oldest_open;
  next.oldest_began = restart.oldest_began;
  next.restart = restart.redo;
  next.overrides = capture.overrides();
  next.filter = capture.filter();
  next.written = wall_clock();
  next_normal_ = steady_clock() + context_.interval;
  known_redo_point_ = capture.latest_redo_point();

  std::optional<BrSnapshot> snapshot;
  if (kind == Kind::kWithBr) {
    snapshot = take_snapshot(next);
    next_br_ = wall_clock() + settings_.interval;
    waiting_for_end_ = std::exchange(waiting_for_start_, {});
  }
  running_ = run_in_background(
      [this, next = std::move(next), snapshot = std::move(snapshot), discard_br = !settings_.enabled]() mutable {
        return write(std::move(next), std::move(snapshot), discard_br);
      });
}

BrSnapshot Checkpointer::take_snapshot(const Checkpoint& checkpoint) {
  BrSnapshot snapshot{checkpoint.progress, checkpoint.dictionary, context_.capture.pages().save(), {}};
  large_saved_.clear();
  for (OpenTransaction* open : context_.capture.open_transactions().oldest_first()) {
    snapshot.transactions.push_back({*open, open->queue.share()});
    if (deserves_own_file(snapshot.transactions.back().chunks)) large_saved_.push_back(open->xid);
  }
  return snapshot;
}

Checkpointer::Outcome Checkpointer::write(Checkpoint checkpoint, std::optional<BrSnapshot> snapshot, bool discard_br) {
  const std::unique_ptr<Signal, void (*)(Signal*)> however_it_ends{&finished_, [](Signal* done) { done->raise(); }};
  context_.trails.sync();
  write_checkpoint(context_.files, context_.file, checkpoint);
  Outcome outcome{std::move(checkpoint)};
  try {
    if (discard_br) context_.recovery.remove_all();
    if (snapshot) outcome.br = context_.recovery.save(std::move(*snapshot));
  } catch (const Error& error) {
    if (error.code() != Code::kDiskFull) throw;
    outcome.br_failure = error;
  }
  return outcome;
}

void Checkpointer::wait() {
  if (!running_.valid()) return;
  Outcome outcome = running_.get();
  finished_.lower();
  durable_ = std::move(outcome.checkpoint);
  if (outcome.br) {
    br_ = outcome.br;
    br_failing_ = false;
  }
  if (outcome.br_failure) {
    next_br_ = wall_clock() + kRetryAfterFullDisk;
    if (!std::exchange(br_failing_, true)) {
      log_warning(Code::kDiskFull,
                  fmt::format("no BR checkpoint can be taken, so the log from {} on is still needed: {}",
                              durable_.describe(oldest_log_needed()), outcome.br_failure->what()));
    }
  }
  for (const Request& request : std::exchange(waiting_for_end_, {})) {
    if (outcome.br_failure) {
      request.refuse(*outcome.br_failure);
    } else {
      request.answer(
          with_oldest_log(Answer{}
                              .say(fmt::format("BR checkpoint taken with {} open transaction(s).", br_->transactions))
                              .set("saved_transactions", br_->transactions)));
    }
  }
}

}  // namespace redogate::extract
