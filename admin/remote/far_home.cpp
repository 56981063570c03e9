#include "admin/remote/far_home.h"

#include "admin/remote/far_source.h"
#include "common/change/tag.h"

namespace redogate::admin {
namespace {

// The rules have been applied on the way, so these take everything as it comes.
Settings settings_for(const FarCommand& command) {
  Settings settings;
  settings.group = command.extract;
  settings.database.login.database = "in_another_home=";  // An empty one would be the default server of this machine.
  const TableRule everything{{NamePattern{"*"}, NamePattern{"*"}}};
  settings.extract.tables.included = {everything};
  settings.large_objects = command.large_objects;
  settings.ddl.filter.given = command.has_ddl_parameter;
  if (command.excludes_tags) settings.extract.excluded_tags.emplace_back(kAnyTag);
  return settings;
}

}  // namespace

FarHome::FarHome(UniqueFd to_manager)
    : channels_{[&](net::Network& network) { return network.adopt(std::move(to_manager), std::nullopt); }, false,
                std::chrono::minutes{2}},
      command_{WireReader{channel_.receive()}.take_last<FarCommand>()},
      settings_{settings_for(command_)} {}

std::unique_ptr<extract::SourceSnapshot> FarHome::open_source() {
  const std::uint32_t channel = ++last_channel_;
  call<&CommandHost::open_source>(channel);
  return open_far_source(channels_, channel, last_channel_);
}

bool FarHome::wait_for_capture(Lsn position, Instant deadline) {
  return call<&CommandHost::wait_for_capture>(position,
                                              std::chrono::duration_cast<Duration>(deadline - steady_clock()));
}

void FarHome::show_progress(double share_done, std::uint64_t rows, Duration taken) {
  call<&CommandHost::show_progress>(static_cast<std::uint32_t>(share_done * 1000), rows, taken);
}

void FarHome::finish(const FarOutcome& outcome) {
  try {
    call<&CommandHost::finish>(outcome);
  } catch (const Error&) {
    return;  // Its answer is to close the link.
  }
}

}  // namespace redogate::admin
