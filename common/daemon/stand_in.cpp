#include "common/daemon/stand_in.h"

#include <fmt/core.h>

#include <utility>

#include "common/base/text.h"
#include "common/daemon/log.h"
#include "common/daemon/supervisor.h"

namespace redogate {

using namespace std::chrono_literals;

StandIn::StandIn(Daemon& daemon, RequestQueue& requests)
    : daemon_{daemon}, requests_{requests}, thread_{[this] { work(); }} {}

StandIn::~StandIn() {
  ending_.raise();
  thread_.join();
}

void StandIn::work() {
  for (std::uint64_t signs_of_work = 0; !ending_.wait_for(250ms);) {
    if (const std::uint64_t latest = HoldUp::signs_of_work(); std::exchange(signs_of_work, latest) != latest)
      supervisor::feed_watchdog();
    const std::optional<HoldUp::Report> hold_up = HoldUp::worst();
    requests_.look_through([&](const RequestQueue::Waiting& waiting) { answer(waiting, hold_up); });
    make_known(hold_up);
  }
}

void StandIn::make_known(const std::optional<HoldUp::Report>& hold_up) {
  const Instant now = steady_clock();
  const bool has_lasted = hold_up && now - hold_up->since >= 5s;
  // A group that is waiting out a problem has said why its server does not answer.
  const bool is_obstacle =
      hold_up && (hold_up->kind == HoldUp::Kind::kBlocked ||
                  (hold_up->kind == HoldUp::Kind::kUnanswered && has_lasted && !daemon_.has_problem()));
  daemon_.report_hold_up(is_obstacle ? hold_up->text : "");
  if (is_obstacle && has_lasted && now >= next_warning_) {
    next_warning_ = now + 1min;
    warned_of_ = hold_up->since;
    log_warning(Code::kHeldUp, "waiting: " + hold_up->text);
  } else if (!is_obstacle && warned_of_) {
    const auto length = std::chrono::duration_cast<Duration>(now - *warned_of_);
    warned_of_.reset();
    log_info(Code::kOutageOver, fmt::format("that wait has ended after {}", format_duration(length)));
  }
}

// The loop's own answer is the better one, so each request waits for that as long as it may be near.
void StandIn::answer(const RequestQueue::Waiting& waiting, const std::optional<HoldUp::Report>& hold_up) {
  if (daemon_.time_in_step() < 1s) return;
  const Request& request = waiting.request;
  const std::string words = to_upper(trim(request.text));
  const std::string_view verb = std::string_view{words}.substr(0, words.find_first_of(" \t,"));
  const bool is_blocked = hold_up && hold_up->kind == HoldUp::Kind::kBlocked;
  if (words == "LOGEND") {
    if (waiting.age >= (is_blocked ? 1s : 5s)) request.answer(daemon_.not_at_log_end());
    return;
  }
  if (waiting.is_taken) return;
  if (words == "STATUS") {
    if (is_blocked || waiting.age >= 2s) request.answer(daemon_.describe_status());
    return;
  }
  // rgsci sends these while it waits for the group, and has a time limit of its own.
  if (verb == "SYNC" || verb == "POSITION" || verb == "REREADLOADS" || (verb == "BR" && !is_blocked)) return;
  if (waiting.age < (is_blocked ? 2s : hold_up ? 5s : 30s)) return;
  request.refuse({Code::kHeldUp,
                  fmt::format("{} cannot do that in the middle of a step. Its status is: {}",
                              to_string(daemon_.group()), daemon_.status_text()),
                  "Send the request again when it has gone on."});
}

}  // namespace redogate
