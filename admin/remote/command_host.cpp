#include "admin/remote/command_host.h"

#include <algorithm>

#include "admin/remote/pumped_source.h"
#include "common/base/text.h"

namespace redogate::admin {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostHostThreads = 100;  // PARALLEL goes up to 64.

Error breach_of_protocol(std::string_view what) {
  return {Code::kPeerMalformed, "the other home broke the protocol: " + std::string{what},
          "See that both homes have the same release of Redogate."};
}

bool leaves_out_replicats(const ExtractSettings& group) {
  return !group.excluded_tags.empty() || !group.filter_tables.empty() ||
         std::ranges::any_of(group.tables.included, [](const TableRule& rule) { return !rule.toggles.replicates; });
}

}  // namespace

CommandHost::CommandHost(const Home& home, const PumpRoute& route, const std::string& replicat,
                         const FarListener& listener)
    : home_{home},
      route_{route},
      listener_{listener},
      of_extract_{home, route.extract},
      channels_{[&](net::Network& network) { return route.connect(home, replicat, network); }, route.host().compress,
                route.host().timeout} {}

CommandHost::~CommandHost() {
  channels_.break_off();
  {
    const std::lock_guard lock{threads_mutex_};
    is_ending_ = true;
  }
  threads_.clear();
}

FarOutcome CommandHost::run(const Home& home, const PumpRoute& route, const std::string& replicat, FarCommand command,
                            const FarListener& listener) {
  CommandHost host{home, route, replicat, listener};
  command.extract = route.extract.name;
  command.large_objects = route.of_pump.large_objects == false ? false : host.of_extract_.large_objects;
  command.has_ddl_parameter = host.of_extract_.ddl.filter.given;
  command.excludes_tags = leaves_out_replicats(host.of_extract_.extract) || leaves_out_replicats(route.of_pump.extract);
  try {
    Channel channel{host.channels_, kCommandChannel};
    for (std::string message = WireWriter::encode(command); !host.outcome_;) {
      channel.send(message);
      message = HostCalls::serve(host, channel.receive());
    }
    return host.outcome_.value();
  } catch (const Malformed& malformed) {
    throw breach_of_protocol(malformed.what());
  } catch (const Error& error) {
    const std::lock_guard lock{host.threads_mutex_};
    throw host.breach_.value_or(error);
  }
}

void CommandHost::spawn(std::uint32_t channel, std::function<void(Channel&)> work) {
  const std::lock_guard lock{threads_mutex_};
  if (is_ending_) return;
  threads_.remove_if([](const std::future<void>& thread) { return thread.wait_for(0s) == std::future_status::ready; });
  if (!used_channels_.insert(channel).second || threads_.size() == kMostHostThreads)
    throw Malformed{"it opens a channel twice, or too many"};
  threads_.push_back(std::async(std::launch::async, [this, channel, work = std::move(work)]() mutable {
    const auto own = std::exchange(work, nullptr);  // So that its connections end with the channel.
    try {
      Channel opened{channels_, channel};
      own(opened);
    } catch (const Error&) {
      return;  // The channel is closed.
    } catch (const std::exception& malformed) {
      const std::lock_guard noting{threads_mutex_};
      breach_ = breach_of_protocol(malformed.what());
      channels_.break_off();
    }
  }));
}

void CommandHost::open_source(std::uint32_t channel) {
  const auto source = std::make_shared<PumpedSource>(
      home_, route_, of_extract_, [this](std::uint32_t number, auto work) { spawn(number, std::move(work)); },
      [this](const std::string& text) { warn(text); });
  spawn(channel, [source](Channel& opened) { PumpedSource::serve(source, opened); });
}

bool CommandHost::wait_for_capture(Lsn position, Duration patience) const {
  return route_.wait_for_delivery(home_, position, steady_clock() + std::clamp<Duration>(patience, 0s, 7 * 24h));
}

void CommandHost::warn(const std::string& text) {
  const std::lock_guard lock{operator_mutex_};
  listener_.warn(text);
}

std::string CommandHost::ask(const std::string& question) {
  const std::lock_guard lock{operator_mutex_};
  // Nothing that is typed here goes further than yes or no.
  const std::string reply = to_lower(trim(listener_.ask(printable(question))));
  return reply == "y" || reply == "yes" ? "y" : "n";
}

void CommandHost::show_progress(std::uint32_t thousandths, std::uint64_t rows, Duration taken) {
  const std::lock_guard lock{operator_mutex_};
  listener_.show_progress(std::min(thousandths, 1000U) / 1000.0, rows, taken);
}

}  // namespace redogate::admin
