#include "tests/simulation/world.h"

#include <cxxabi.h>
#include <fmt/core.h>
#include <ucontext.h>

#include <algorithm>

#include "common/base/crc32c.h"
#include "tests/simulation/disk.h"

namespace redogate::simulation {

using namespace std::chrono_literals;

struct Fiber {
  static constexpr std::size_t kStackBytes = kMiB;

  ucontext_t context{};
  std::unique_ptr<char[]> stack = std::make_unique_for_overwrite<char[]>(kStackBytes);
  std::array<char, 16> exceptions{};  // The runtime keeps those in flight for each thread, and not for each fiber.
  bool is_asleep = false;
  bool has_ended = false;
};

namespace {

World* the_world = nullptr;
ucontext_t scheduler;

}  // namespace

World& world() { return *the_world; }
bool has_world() { return the_world != nullptr; }

World::World(std::uint64_t seed, bool is_traced) : dice_{seed}, is_traced_{is_traced} { the_world = this; }
World::~World() { the_world = nullptr; }

void World::add_process(std::string name, Disk& disk, std::function<void()> work) {
  Fiber& fiber =
      *(processes_.emplace_back(Process{std::move(name), &disk, std::move(work)}).fiber = std::make_shared<Fiber>());
  ::getcontext(&fiber.context);
  fiber.context.uc_stack = {.ss_sp = fiber.stack.get(), .ss_flags = 0, .ss_size = Fiber::kStackBytes};
  fiber.context.uc_link = &scheduler;
  ::makecontext(&fiber.context, &World::enter, 0);
}

// As systemd would: it starts a process again, unless that needs the operator.
void World::enter() {
  World& self = world();
  Process& process = *self.current_;
  while (!self.is_ending_) {
    try {
      process.is_dead = false;
      process.work();
    } catch (const Killed&) {
      self.note("is dead");
    } catch (const StopRequested&) {
      self.note("has stopped");
    } catch (const Error& error) {
      self.note(fmt::format("abends: {}", error.what()));
      const Code code = error.code();
      const std::string_view text = error.what();
      const bool is_injected = code == Code::kDiskFull ||
                               (code == Code::kSpillDamaged && self.faults.contains("failed sync")) ||
                               text.find(std::strerror(EIO)) != std::string_view::npos ||
                               text.find("disk I/O error") != std::string_view::npos;
      // Damage is what a reader makes of a torn tail, until the writer is back.
      if (!process.is_dead && !is_injected && code != Code::kTrailDamaged && code != Code::kPeerRefused)
        self.fail(error.what());
    } catch (const std::exception& unexpected) {
      self.fail(unexpected.what());
    }
    // One that stays down for long leaves the others to act on what it had not synced.
    const bool stays_down = process.is_dead && self.has_faults && self.one_in(4);
    if (!self.is_ending_) self.spend(Duration{1000 + self.below(stays_down ? 1'500'000 : 200'000)});
  }
  process.fiber->has_ended = true;
}

void World::switch_to(Process& process) {
  Fiber& fiber = *process.fiber;
  auto* const in_flight = reinterpret_cast<char*>(abi::__cxa_get_globals());
  current_ = &process;
  std::ranges::swap_ranges(fiber.exceptions, std::span{in_flight, fiber.exceptions.size()});
  ::swapcontext(&scheduler, &fiber.context);
  std::ranges::swap_ranges(fiber.exceptions, std::span{in_flight, fiber.exceptions.size()});
  current_ = nullptr;
}

bool World::run_until(const std::function<bool()>& condition, Duration patience) {
  const Duration deadline = now_ + patience;
  const auto due = [&](const Process& process) {
    return process.fiber->is_asleep && (process.news_seen != news_ || process.is_dead) ? Duration{} : process.wakes_at;
  };
  for (Duration next_look = now_; failure_.empty() && now_ < deadline;) {
    if (now_ >= next_look) {
      if (condition()) return failure_.empty();
      next_look = now_ + 250ms;
    }
    Process& next = *std::ranges::min_element(processes_, {}, due);
    now_ = std::max(now_ + 1us, due(next));
    switch_to(next);
  }
  return false;
}

void World::end_processes() {
  is_ending_ = true;
  for (Process& process : processes_) {
    process.is_dead = true;
    while (!process.fiber->has_ended) switch_to(process);
  }
}

void World::cut_power(Disk& disk) {
  for (Process& process : processes_) process.is_dead |= process.disk == &disk;
  disk.lose_power();
}

void World::spend(Duration time) {
  current_->wakes_at = now_ + time;
  ::swapcontext(&current_->fiber->context, &scheduler);
}

void World::sleep(Duration longest) {
  check_alive();
  Process& process = *current_;
  process.fiber->is_asleep = true;
  spend(longest);
  process.fiber->is_asleep = false;
  process.news_seen = news_;
  check_alive();
}

void World::check_alive() const {
  if (current_ != nullptr && current_->is_dead) throw Killed{};
}

void World::unobserved(const std::function<void()>& look) {
  Process* const process = std::exchange(current_, nullptr);
  try {
    look();
  } catch (const std::exception& problem) {
    fail(problem.what());
  }
  current_ = process;
}

void World::note(std::string_view event) {
  fingerprint_ = crc32c(event, fingerprint_);
  if (is_traced_) fmt::print("{:9} {:10} {}\n", now_.count(), current_ != nullptr ? current_->name : "", event);
}

void World::fail(const std::string& why) {
  if (failure_.empty()) failure_ = (current_ != nullptr ? current_->name + ": " : "") + why;
}

}  // namespace redogate::simulation
