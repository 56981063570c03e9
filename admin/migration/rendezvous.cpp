#include "admin/migration/rendezvous.h"

#include <fmt/core.h>

#include <thread>

#include "admin/groups/group_view.h"
#include "admin/migration/capture_wait.h"
#include "common/daemon/control_socket.h"
#include "common/daemon/group_lock.h"
#include "common/trail/reader.h"
#include "replicat/loads/loads.h"

namespace redogate::admin {

using namespace std::chrono_literals;

Rendezvous::Rendezvous(const Pairing& pair, extract::SourceSnapshot& source, Duration timeout)
    : pair_{pair}, source_{source}, timeout_{timeout}, target_{pair.open_target()} {}

void Rendezvous::begin_round(bool is_patient) {
  if (!is_patient_) has_given_up_ = false;
  is_patient_ = is_patient;
  meet(true);
  is_fresh_ = true;
}

void Rendezvous::meet_again() {
  if (!std::exchange(is_fresh_, false) && (pair_.far_extract != nullptr || extract_runs_here())) meet(false);
}

void Rendezvous::meet(bool reads_tables) {
  from_ = replicat::read_checkpoint(pair_.home, pair_.replicat_group.name).durable.csn;
  reads_tables ? source_.take() : source_.take_again();
  wait_for_extract();
  if (!has_given_up_) wait_for_replicat();
}

// Without the newest changes in the trail, there would be no telling which rows are in flight.
void Rendezvous::wait_for_extract() {
  const Lsn position = source_.snapshot().durable_at;
  if (!extract_runs_here()) return pair_.capture_through(position);
  if (!pair_.wait_for_capture(position, steady_clock() + timeout_)) throw timed_out(pair_.extract_group);
}

bool Rendezvous::extract_runs_here() const {
  return pair_.far_extract == nullptr && GroupLock::holder(pair_.home, pair_.extract_group.name);
}

// A snapshot reads the checkpoint without waiting for its writer.
bool Rendezvous::has_reached(Csn last) {
  const Csn applied = target_->expect_sql().begin_snapshot(false);
  target_->roll_back();
  return applied >= last &&
         (!is_patient_ || !replicat::Loads::read(*target_, pair_.key()).has_run(replicat::Loads::State::kCopied));
}

void Rendezvous::wait_for_replicat() {
  const Csn last = trail::find_last_commit(pair_.home.files(), pair_.trail);
  const Instant deadline = steady_clock() + (is_patient_ ? timeout_ : std::min<Duration>(timeout_, 2s));
  Instant next_request = steady_clock() + 100ms;
  for (; GroupLock::holder(pair_.home, pair_.replicat_group.name) && !has_reached(last);
       std::this_thread::sleep_for(10ms)) {
    has_given_up_ = steady_clock() > deadline || pair_.of_replicat.replicat.deferral > deadline - steady_clock();
    if (has_given_up_) return;
    if (steady_clock() < next_request) continue;
    try {
      send_request(pair_.home, pair_.replicat_group, "SYNC", 1s);  // It may have passed work that wrote nothing.
    } catch (const Error&) {  // It is starting, stopping or busy. The next look tells.
      std::this_thread::sleep_for(100ms);
    }
    next_request = steady_clock() + 500ms;
  }
}

bool Rendezvous::can_wait() const { return !delay().has_value(); }

std::optional<Error> Rendezvous::delay() const {
  const Group& reader = pair_.replicat_group;
  if (GroupLock::holder(pair_.home, reader.name)) {
    if (!is_patient_ || !has_given_up_) return std::nullopt;
    return mistake(fmt::format("{} did not catch up within the timeout", to_string(reader)),
                   fmt::format("See LAG {0} and ADVISE {0}, or give the command a longer TIMEOUT.", reader.name));
  }
  if (view_of(pair_.home, reader).status.state == RunState::kAbended) {
    return mistake(to_string(reader) + " has abended",
                   fmt::format("See VIEW REPORT {0} for the cause, START {0}, and run this again.", reader.name));
  }
  return mistake(to_string(reader) + " is not running", fmt::format("START {}, and run this again.", reader.name));
}

}  // namespace redogate::admin
