#include "extract/run/checkpointer.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/background.h"
#include "common/daemon/log.h"

namespace redogate::extract {
namespace {

using namespace std::chrono_literals;

constexpr Duration kRetryAfterFullDisk = 2s;
constexpr std::uint64_t kBytesBetweenSyncs = 4 * kMiB;

}  // namespace

Checkpointer::Checkpointer(Context context, const BoundedRecoverySettings& settings, Checkpoint durable)
    : context_{std::move(context)},
      settings_{settings},
      durable_{std::move(durable)},
      br_{context_.source.start().br},
      next_normal_{steady_clock() + context_.interval},
      next_br_{std::min(br_ ? br_->taken : durable_.written, wall_clock()) + settings.interval} {
  durable_.source = {};
  durable_.startup = context_.source.start().reads_from;
  // Until an unusable BR checkpoint is replaced, INFO would count on it for the oldest log needed.
  if (context_.source.start().br_is_unusable) next_br_ = wall_clock();
  for (OpenTransaction* open : context_.source.open_transactions().oldest_first()) {
    if (deserves_own_file(open->queue.seal())) large_saved_.push_back(open->xid);
  }
}

void Checkpointer::tend() {
  if (finished_.raised()) wait();
  if (running_.valid() || is_rereading()) return;
  const Source::Status status = context_.source.status();
  const bool normal_due = steady_clock() >= next_normal_ || status.wants_checkpoint;
  bool br_due = settings_.enabled && (wall_clock() >= next_br_ || (normal_due && large_saved_transaction_ended()));
  if (br_due && br_ && br_->position == status.position) {
    br_due = false;
    next_br_ = wall_clock() + settings_.interval;
  }
  if (br_due || !waiting_for_start_.empty()) return start(Kind::kWithBr);
  if (!normal_due) return sync_ahead();
  next_normal_ = steady_clock() + context_.interval;
  // Heartbeats fill files too, and the purge goes by the checkpoint.
  if (status.position != status.durable_position || status.wants_checkpoint ||
      context_.trails.has_newer_file_than(durable_.trails))
    start(Kind::kNormal);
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

// The BR files of a transaction that has ended stay until the next BR checkpoint. For a large one that is taken early.
bool Checkpointer::large_saved_transaction_ended() {
  return std::ranges::any_of(large_saved_, [&](Xid xid) { return !context_.source.open_transactions().find(xid); });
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
  const LogPlace& oldest = context_.source.oldest_log_needed();
  answer.show("Oldest Log Needed", oldest.text);
  return answer.set("oldest_log_needed", oldest.segment);
}

void Checkpointer::set_br_interval(Duration interval) {
  next_br_ += interval - settings_.interval;
  settings_.interval = interval;
}

void Checkpointer::replace_state(SourceState state) {
  invariant(!running_.valid(), "no checkpoint is being written when the state is replaced");
  Checkpoint replaced = durable_;
  replaced.source = std::move(state);
  write_checkpoint(context_.files, context_.file, replaced);
}

bool Checkpointer::is_rereading() const {
  const Source::Status status = context_.source.status();
  return status.position < status.durable_position;
}

void Checkpointer::start(Kind kind) {
  invariant(!running_.valid(), "one checkpoint is written at a time");
  Source::Frozen frozen = context_.source.freeze(kind == Kind::kWithBr ? Source::WithBr::kYes : Source::WithBr::kNo);
  Checkpoint next = durable_;
  context_.trails.note_ends(next.trails);
  next.filter = frozen.filter;
  next.written = wall_clock();
  next_normal_ = steady_clock() + context_.interval;

  std::optional<BrSnapshot> snapshot;
  if (kind == Kind::kWithBr) {
    snapshot = take_snapshot(std::move(frozen.br).value());
    next_br_ = wall_clock() + settings_.interval;
    waiting_for_end_ = std::exchange(waiting_for_start_, {});
  }
  running_ = run_in_background(
      [this, next = std::move(next), encode = std::move(frozen.encode), snapshot = std::move(snapshot)]() mutable {
        return write(std::move(next), encode, std::move(snapshot));
      });
}

BrSnapshot Checkpointer::take_snapshot(BrSourceState source) {
  BrSnapshot snapshot{std::move(source)};
  large_saved_.clear();
  for (OpenTransaction* open : context_.source.open_transactions().oldest_first()) {
    snapshot.transactions.push_back({*open, open->queue.share()});
    if (deserves_own_file(snapshot.transactions.back().chunks)) large_saved_.push_back(open->xid);
  }
  return snapshot;
}

Checkpointer::Outcome Checkpointer::write(Checkpoint checkpoint, const std::function<SourceState()>& encode,
                                          std::optional<BrSnapshot> snapshot) {
  const std::unique_ptr<Signal, void (*)(Signal*)> however_it_ends{&finished_, [](Signal* done) { done->raise(); }};
  context_.trails.sync();
  checkpoint.source = encode();
  write_checkpoint(context_.files, context_.file, checkpoint, snapshot ? Rewriting::kWhole : Rewriting::kWhatChanged);
  checkpoint.source = {};
  Outcome outcome{std::move(checkpoint)};
  try {
    if (!settings_.enabled) context_.recovery.remove_all();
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
  context_.source.note_durable(br_);
  if (outcome.br_failure) {
    next_br_ = wall_clock() + kRetryAfterFullDisk;
    if (!br_failing_) {
      br_failing_ = true;
      log_warning(Code::kDiskFull,
                  fmt::format("no BR checkpoint can be taken, so the log from {} on is still needed: {}",
                              context_.source.oldest_log_needed().text, outcome.br_failure->what()));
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
