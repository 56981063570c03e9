#include "replicat/feeds/housekeeper.h"

#include <fmt/core.h>

#include <utility>

#include "common/base/hold_up.h"
#include "common/daemon/log.h"
#include "replicat/feeds/materialized_views.h"
#include "replicat/feeds/subscriptions.h"
#include "replicat/targets/kinds.h"

namespace redogate::replicat {
namespace {

using namespace std::chrono_literals;

void keep_oldest(HeldBack& oldest, std::string who, Timestamp since) {
  if (oldest.by.empty() || since < oldest.since) oldest = {std::move(who), since};
}

}  // namespace

void Housekeeper::tend(Target& main_target, bool is_in_transaction) {
  if (round_.valid() && round_.wait_for(0s) == std::future_status::ready) collect();
  const bool runs_beside = main_target.parallel_writers() != nullptr;
  if (round_.valid() || steady_clock() < next_ || (is_in_transaction && !runs_beside)) return;
  if (std::exchange(must_reconnect_, false)) target_.reset();
  round_ = std::async(runs_beside ? std::launch::async : std::launch::deferred, [this, runs_beside] {
    if (runs_beside) HoldUp::ignore_this_thread();
    return do_round();
  });
  if (!runs_beside) collect();
}

void Housekeeper::finish_with_a_round() {
  if (round_.valid()) collect();
  if (std::exchange(must_reconnect_, false)) target_.reset();
  held_back_ = do_round().held_back.value_or(held_back_);
}

void Housekeeper::collect() {
  const Round round = round_.get();
  held_back_ = round.held_back.value_or(held_back_);
  next_ = round.next;
}

// A failure is told once, until it changes or ends.
bool Housekeeper::attempt(const std::string& what, const std::function<void()>& work) {
  try {
    if (!target_) target_ = open_target(daemon_.home(), daemon_.settings(), key_, &daemon_.stop());
    work();
    failures_.erase(what);
    return true;
  } catch (const Error& error) {
    target_.reset();
    if (failures_[what] != error.what())
      log_warning(Code::kFeed, fmt::format("cannot {} for now: {}", what, error.what()));
    failures_[what] = error.what();
  } catch (const StopRequested&) {
    target_.reset();
  }
  return false;
}

Housekeeper::Round Housekeeper::do_round() {
  HeldBack oldest = refresh_views();
  const Instant began = steady_clock();
  const bool is_known = attempt("tend the change tables", [&] {
    const Subscriptions subscriptions{*target_};
    subscriptions.remove_purged_rows();
    for (const Subscriptions::Facts& subscription : subscriptions.list()) {
      if (subscription.holds_since)
        keep_oldest(oldest, "subscription " + display_name(subscription.name), *subscription.holds_since);
    }
  });
  const Instant now = steady_clock();
  return {is_known ? std::optional{oldest} : std::nullopt,
          now + std::clamp<Instant::duration>(10 * (now - began), 900ms, 10s)};
}

HeldBack Housekeeper::refresh_views() {
  HeldBack oldest;
  std::vector<MaterializedViews::Facts> views;
  attempt("list the materialized views", [&] { views = MaterializedViews{*target_}.list(); });
  for (const MaterializedViews::Facts& view : views) {
    const std::string name = "view " + to_string(view.name);
    const bool is_due = view.every > 0s && wall_clock() >= std::max(view.refreshed, tried_[view.name]) + view.every &&
                        !daemon_.stop().raised();
    if (is_due) tried_[view.name] = wall_clock();
    const bool is_fresh =
        is_due && attempt("refresh " + name, [&] {
          const auto refresh = MaterializedViews{*target_}.refresh(view.name, false);
          if (!refresh.why_complete.empty())
            log_info(Code::kViewRefresh, fmt::format("{} was refreshed completely: {}", name, refresh.why_complete));
        });
    if (is_fresh) continue;
    attempt("read the log of " + name, [&] {
      if (MaterializedViews{*target_}.is_stale(view)) keep_oldest(oldest, name, view.refreshed);
    });
  }
  return oldest;
}

}  // namespace redogate::replicat
