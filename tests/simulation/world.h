// Processes as fibers on one thread, with a clock of their own. All that varies is drawn from one seed.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <random>
#include <set>

#include "common/base/error.h"
#include "common/base/file_system.h"
#include "common/base/waiting.h"

namespace redogate::simulation {

class Disk;
struct Fiber;

// Unwinds a process that is dead. It is no std::exception, so the product does not catch it.
struct Killed {};

struct Process {
  std::string name;
  Disk* disk;
  std::function<void()> work;  // Begun again whenever it ends.
  bool is_dead = false;
  Duration wakes_at{};
  std::uint64_t news_seen = 0;
  std::shared_ptr<Fiber> fiber{};
};

class World {
 public:
  World(std::uint64_t seed, bool is_traced);
  World(const World&) = delete;
  ~World();

  std::uint64_t below(std::uint64_t limit) { return dice_() % limit; }
  bool one_in(std::uint64_t odds) { return below(odds) == 0; }
  // In some runs processes die mostly just before a sync, which leaves what others can see but may not trust.
  bool hunts_syncs() const { return hunts_syncs_; }
  // In others the trails are slow to sync, and the power often goes just after a purge.
  bool hunts_purges() const { return hunts_purges_; }
  Duration now() const { return now_; }

  void add_process(std::string name, Disk& disk, std::function<void()> work);
  // False if it has not come true within that time, or if something has failed.
  bool run_until(const std::function<bool()>& condition, Duration patience);
  void end_processes();
  void cut_power(Disk& disk);

  // For processes. Null while none runs, or one looks on from outside.
  Process* current() const { return current_; }
  void spend(Duration time);     // Others may run meanwhile.
  void sleep(Duration longest);  // Until there is news. Throws Killed.
  void announce_news() { ++news_; }
  void check_alive() const;
  void unobserved(const std::function<void()>& look);

  void note(std::string_view event);  // Goes into the fingerprint and the trace.
  void fail(const std::string& why);
  const std::string& failure() const { return failure_; }
  std::uint32_t fingerprint() const { return fingerprint_; }

  const Disk* far_disk = nullptr;  // Its machine has a wall clock of its own.
  Duration far_clock_ahead{};
  bool has_faults = true;
  std::uint64_t restless_steps = 0;  // After a fault, further ones are likelier.
  std::map<std::string, std::uint64_t> faults;
  std::function<bool(std::string_view action, const Path& path)> skips_sync;

 private:
  static void enter();
  void switch_to(Process& process);

  std::mt19937_64 dice_;
  const bool hunts_syncs_ = one_in(2);
  const bool hunts_purges_ = !hunts_syncs_ && one_in(3);
  bool is_traced_;
  Duration now_{};
  std::list<Process> processes_;
  Process* current_ = nullptr;
  std::uint64_t news_ = 0;
  bool is_ending_ = false;
  std::string failure_;
  std::uint32_t fingerprint_ = 0;
};

World& world();
bool has_world();

}  // namespace redogate::simulation
