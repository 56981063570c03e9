// The linker takes these in place of the product's clock, randomness, waiting and log.
#include <fmt/core.h>
#include <sys/syscall.h>

#include "common/base/background.h"
#include "common/base/random_id.h"
#include "common/daemon/log.h"
#include "tests/simulation/world.h"

using redogate::simulation::world;

extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (!redogate::simulation::has_world()) return static_cast<int>(::syscall(SYS_clock_gettime, clock, time));
  static const time_t start = ::time(nullptr) + 60;  // After all that the recording has.
  const redogate::simulation::Process* process = world().current();
  const bool is_far = clock == CLOCK_REALTIME && process != nullptr && process->disk == world().far_disk;
  const auto microseconds = (world().now() + (is_far ? world().far_clock_ahead : redogate::Duration{})).count();
  *time = {start + microseconds / 1'000'000, microseconds % 1'000'000 * 1000};
  return 0;
}

namespace redogate {

bool has_threads() { return false; }
std::size_t usable_cores() { return 1; }
std::uint64_t random_id() { return 1 + world().below(UINT64_MAX); }

bool wait_until_readable(std::initializer_list<int> /*fds*/, Duration timeout) {
  world().sleep(timeout);
  return false;
}

Signal::Signal() = default;
void Signal::lower() { raised_ = false; }
void Signal::raise() {
  raised_ = true;
  world().announce_news();
}
bool Signal::wait_for(Duration duration) const {
  world().sleep(duration);
  return raised();
}

DirectoryWatch::DirectoryWatch(const Path& /*directory*/) {}
bool DirectoryWatch::clear() { return true; }

void configure_log(const Home& /*home*/) {}
void open_report(const Home& /*home*/, const Group& /*group*/) {}
void silence_standard_error() {}
// NOLINTNEXTLINE(performance-unnecessary-value-param): it has the signature of the one that it replaces.
void open_event_log(const Home& /*home*/, std::string /*who*/) {}
void write_to_report(std::string_view /*text*/) {}
void write_to_report_in_clear(std::string_view /*text*/) {}
void log_error(const Error& error) { world().fail(error.what()); }
void log_info(Code code, std::string_view /*text*/) { world().note(fmt::format("RG-{}", static_cast<int>(code))); }

// These say that something was gone which had been called durable, even if the group then finds a way on.
void log_warning(Code code, std::string_view text) {
  log_info(code, text);
  const bool is_injected = text.find(std::strerror(EIO)) != std::string_view::npos;
  if (!is_injected && (code == Code::kBoundedRecoveryUnusable || code == Code::kTargetCheckpoint ||
                       code == Code::kPump || code == Code::kCatalogPages))
    world().fail(std::string{text});
}

}  // namespace redogate
