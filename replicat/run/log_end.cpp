#include "replicat/run/log_end.h"

#include <utility>

#include "replicat/run/error_queue.h"

namespace redogate::replicat {

void LogEndQuestions::answer(const State& state) {
  const auto is_covered = [&](const Question& question) {
    return state.complete_until.value_or(question.asked) >= question.asked;
  };
  const auto must_wait = [&](const Question& question) {
    return !is_covered(question) && steady_clock() < question.deadline;
  };
  const std::vector<Question> due = std::exchange(due_, {});
  for (const Question& question : std::exchange(awaiting_heartbeat_, {}))
    (must_wait(question) ? awaiting_heartbeat_ : due_).push_back(question);
  for (const Question& question : due) {
    if (state.is_at_end_of_trail && must_wait(question)) {
      awaiting_heartbeat_.push_back(question);
    } else {
      reply(question, state, state.is_at_end_of_trail && is_covered(question));
    }
  }
}

void LogEndQuestions::answer_all_with_no() {
  for (const Question& question : std::exchange(awaiting_heartbeat_, {})) reply(question, {}, false);
  answer({});
}

void LogEndQuestions::reply(const Question& question, const State& state, bool is_yes) const {
  const std::string group = daemon_.group().name;
  const std::uint64_t parked = ErrorQueue{daemon_.home(), group}.size();
  Answer answer;
  answer.say(is_yes ? "YES." : "NO.").set("at_end", is_yes).set("at_end_of_trail", state.is_at_end_of_trail);
  if (!is_yes && state.is_at_end_of_trail)
    answer.say("All of the trail is applied, but no heartbeat shows that it has all that the source has committed.");
  if (parked > 0) answer.say(describe_error_queue(group, parked));
  question.request.answer(answer.set("parked_transactions", parked));
}

}  // namespace redogate::replicat
