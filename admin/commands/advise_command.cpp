#include <fmt/core.h>

#include <thread>

#include "admin/advisor/advisor.h"
#include "admin/commands/commands.h"
#include "admin/commands/selection.h"
#include "common/base/byte_reader.h"
#include "common/base/text.h"
#include "common/daemon/control_socket.h"
#include "common/daemon/ready_settings.h"
#include "common/daemon/status.h"
#include "replicat/targets/kinds.h"

namespace redogate::admin {
namespace {

using namespace std::chrono_literals;

constexpr int kLooksAtLocks = 10;

ActivitySample take_sample(const Home& home, const Group& group) {
  try {
    return decode_sample(send_request(home, group, kSampleRequest, 10s).text);
  } catch (const Malformed&) {
    throw mistake(fmt::format("{} runs another version than this rgsci", to_string(group)), "Restart it.");
  }
}

class Observation {
 public:
  Observation(const Home& home, const Group& group) : home_{home}, group_{group} {
    const ReadySettings ready{home, group};
    settings_ = static_cast<const Settings&>(ready);
    const auto watch_locks = replicat::target_kind(ready.database).watch_locks;
    if (group.kind == GroupKind::kReplicat && watch_locks != nullptr)
      if_target_answers([&] { target_ = watch_locks(ready); });
  }

  void begin() { first_ = take_sample(home_, group_); }
  void look_at_locks() {
    if (!target_) return;
    if_target_answers([&] {
      if (const auto blocker = target_->blocker())
        blocker_ = {printable(*blocker), blocker_.share + 1.0 / kLooksAtLocks};
    });
  }

  void conclude(Answer& answer) const {
    const ActivitySample second = take_sample(home_, group_);
    if (second.process != first_.process) throw mistake(to_string(group_) + " was restarted meanwhile", "Ask again.");
    const ActivitySample spent = second - first_;
    answer.say(to_string(group_)).set("seconds", spent.clock);
    describe_stages(group_.kind, spent, answer);
    const auto advice = find_bottleneck(settings_, spent, blocker_);
    if (!advice) {
      answer.say("  It keeps up, with time to spare.").set("bottleneck", nullptr);
      return;
    }
    answer.say(fmt::format("  Bottleneck: {}.", advice->bottleneck)).say("  Next step: " + advice->next_step);
    answer.set("bottleneck", advice->name).set("cause", advice->bottleneck).set("next_step", advice->next_step);
  }

 private:
  // A target that is down shows in the replicat's own sample.
  void if_target_answers(const std::function<void()>& ask) {
    try {
      ask();
    } catch (const Error&) {
      target_.reset();
    }
  }

  const Home& home_;
  Group group_;
  Settings settings_;
  std::unique_ptr<replicat::LockWatch> target_;
  ActivitySample first_;
  Blocker blocker_;
};

}  // namespace

void advise(Call& call) {
  const bool names_groups = !call.in.at_end() && !equal_ignoring_case(call.in.peek_keyword(), "INTERVAL");
  Selection selection = names_groups ? take_groups(call) : Selection{call.home().groups(), true};
  const Duration interval = call.in.accept("INTERVAL") ? call.in.duration("INTERVAL", "1S", "1H") : 3s;
  if (!call.in.at_end()) throw unknown_option(call, {"INTERVAL"});
  if (selection.by_wildcard)
    std::erase_if(selection.groups,
                  [&](const Group& group) { return !observe_status(call.home(), group.name).is_alive(); });
  if (selection.groups.empty()) throw mistake("no such group is running", "See INFO ALL.");
  refuse_manager(selection);

  std::map<std::string, Observation> observations;
  for (const Group& group : selection.groups) observations.try_emplace(group.name, call.home(), group);
  for (auto& [name, observation] : observations) observation.begin();
  for (int look = 0; look < kLooksAtLocks; ++look) {
    std::this_thread::sleep_for(interval / kLooksAtLocks);
    for (auto& [name, observation] : observations) observation.look_at_locks();
  }
  for_each_group(call, selection,
                 [&](const Group& group, Answer& answer) { observations.at(group.name).conclude(answer); });
}

}  // namespace redogate::admin
