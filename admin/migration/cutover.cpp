#include "admin/migration/cutover.h"

#include <fmt/core.h>

#include <thread>

#include "admin/migration/capture_wait.h"
#include "common/daemon/control_socket.h"
#include "common/trail/reader.h"
#include "extract/sources/kinds/source_kinds.h"
#include "replicat/loads/loads.h"

namespace redogate::admin {
namespace {

using namespace std::chrono_literals;

void wait_for_replicat(const Pairing& pair, Csn last, Instant deadline) {
  const auto target = pair.open_target();
  for (;; std::this_thread::sleep_for(20ms)) {
    const replicat::Loads loads = replicat::Loads::read(*target, pair.key());
    if (loads.has_run(replicat::Loads::State::kCopying))
      throw mistake("an INSTANTIATE has not finished", "Wait for it, or run it again.");
    // The target may have been restored since the replicat wrote its file.
    if (replicat::read_checkpoint(pair.home, pair.replicat_group.name).durable.csn >= last &&
        target->read_checkpoint().value_or(Csn{}) >= last && !loads.has_run(replicat::Loads::State::kCopied))
      return;
    const auto left = std::chrono::duration_cast<Duration>(deadline - steady_clock());
    if (left <= 0s) throw timed_out(pair.replicat_group);
    send_request(pair.home, pair.replicat_group, "SYNC", std::max<Duration>(left, 1s));
  }
}

}  // namespace

Lsn wait_until_target_is_current(const Pairing& pair, Instant deadline) {
  const Lsn position = extract::open_snapshot(pair.of_extract)->flush_log();
  if (!pair.wait_for_capture(position, deadline)) throw timed_out(pair.extract_group);
  wait_for_replicat(pair, trail::find_last_commit(pair.home.files(), pair.trail), deadline);
  if (const std::size_t parked = pair.parked_transactions(); parked > 0) {
    throw mistake(fmt::format("the replicat has got there, but {} transaction(s) are in its error queue", parked),
                  fmt::format("See LIST ERRORS {}.", pair.replicat_group.name));
  }
  return position;
}

}  // namespace redogate::admin
