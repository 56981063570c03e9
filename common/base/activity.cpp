#include "common/base/activity.h"

#include <unistd.h>

#include <mutex>

#include "common/base/byte_reader.h"

namespace redogate {
namespace {

struct Meter {
  ActivitySample::Total total;  // Its time lacks the threads that are at it now.
  std::int64_t threads = 0;
  Duration since{};  // The sum of when they began.
};

std::mutex mutex;
std::array<Meter, std::tuple_size_v<decltype(ActivitySample::totals)>> meters;
thread_local Activity current = Activity::kNone;

Meter& meter_of(Activity activity) { return meters[static_cast<std::size_t>(activity)]; }
Duration now() { return std::chrono::duration_cast<Duration>(steady_clock().time_since_epoch()); }

// Returns the one before.
Activity turn_to(Activity next, bool begins) {
  thread_local Duration began{};
  const std::lock_guard lock{mutex};
  const Duration time = now();
  if (current != Activity::kNone) {
    Meter& left = meter_of(current);
    left.total.time += time - began;
    left.since -= began;
    --left.threads;
  }
  if (next != Activity::kNone) {
    Meter& entered = meter_of(next);
    entered.total.times_begun += begins ? 1 : 0;
    entered.since += time;
    ++entered.threads;
  }
  began = time;
  return std::exchange(current, next);
}

}  // namespace

ActivityScope::ActivityScope(Activity activity) : before_{turn_to(activity, true)} {}

ActivityScope::ActivityScope(Activity activity, std::string subject) : ActivityScope{activity} {
  const std::lock_guard lock{mutex};
  meter_of(activity).total.subject = std::move(subject);
}

ActivityScope::~ActivityScope() { turn_to(before_, false); }

void count_work(Activity activity, std::uint64_t amount) {
  const std::lock_guard lock{mutex};
  meter_of(activity).total.work += amount;
}

ActivitySample sample_activities() {
  const std::lock_guard lock{mutex};
  ActivitySample sample{static_cast<std::uint64_t>(::getpid()), now()};
  for (std::size_t index = 0; index < meters.size(); ++index) {
    sample.totals[index] = meters[index].total;
    sample.totals[index].time += meters[index].threads * sample.clock - meters[index].since;
  }
  return sample;
}

ActivitySample operator-(ActivitySample later, const ActivitySample& earlier) {
  later.clock -= earlier.clock;
  for (std::size_t index = 0; index < later.totals.size(); ++index) {
    later.totals[index].time -= earlier.totals[index].time;
    later.totals[index].times_begun -= earlier.totals[index].times_begun;
    later.totals[index].work -= earlier.totals[index].work;
  }
  return later;
}

std::string encode(const ActivitySample& sample) {
  ByteBuffer out;
  out.put(sample.process);
  out.put(sample.clock.count());
  for (const ActivitySample::Total& total : sample.totals) {
    out.put(total.time.count());
    out.put(total.times_begun);
    out.put(total.work);
    out.put_string(total.subject);
  }
  return std::string{out.view()};
}

ActivitySample decode_sample(std::string_view encoded) {
  ByteReader reader{encoded};
  ActivitySample sample{reader.read<std::uint64_t>("a process"), Duration{reader.read<std::int64_t>("a clock")}};
  for (ActivitySample::Total& total : sample.totals) {
    total = {Duration{reader.read<std::int64_t>("a time")}, reader.read<std::uint64_t>("a count"),
             reader.read<std::uint64_t>("an amount"), std::string{reader.read_string("a subject")}};
  }
  reader.expect_end("the sample");
  return sample;
}

}  // namespace redogate
