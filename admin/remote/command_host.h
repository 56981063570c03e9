// The extract's home during a command on a replicat of another home. The work is done there, beside the target and the
// trail, and asks this home for the source, the extract and the operator. So neither needs the other's database, or
// learns its password.
#pragma once

#include <future>
#include <list>

#include "admin/migration/pairing.h"
#include "admin/remote/pump_route.h"
#include "admin/remote/remote_calls.h"

namespace redogate::admin {

inline constexpr std::uint32_t kCommandChannel = 0;

// The first message.
struct FarCommand {
  std::string verb{};
  std::string options{};  // As they were typed.
  bool is_confirmed = false;
  bool is_at_terminal = false;
  std::string extract{};  // Filled in by the host, as is the rest.
  std::optional<bool> large_objects{};
  bool excludes_tags = false;
  bool has_ddl_parameter = false;
};

inline auto fields(FarCommand& all) {
  auto& [verb, options, is_confirmed, is_at_terminal, extract, large_objects, excludes_tags, has_ddl_parameter] = all;
  return std::tie(verb, options, is_confirmed, is_at_terminal, extract, large_objects, excludes_tags,
                  has_ddl_parameter);
}

struct FarOutcome {
  std::string text{};
  std::map<std::string, std::string> json_members{};
  std::vector<Failure> failures{};
};

inline auto fields(FarOutcome& all) { return std::tie(all.text, all.json_members, all.failures); }

struct FarListener {
  std::function<void(const std::string&)> warn;
  std::function<std::string(const std::string&)> ask;
  std::function<void(double share_done, std::uint64_t rows, Duration taken)> show_progress;
};

class CommandHost {
 public:
  static FarOutcome run(const Home& home, const PumpRoute& route, const std::string& replicat, FarCommand command,
                        const FarListener& listener);

  // What the other home may ask for.
  void open_source(std::uint32_t channel);
  bool wait_for_capture(Lsn position, Duration patience) const;
  void capture_through(Lsn position) const { route_.deliver_through(home_, position); }
  void warn(const std::string& text);
  std::string ask(const std::string& question);
  void show_progress(std::uint32_t thousandths, std::uint64_t rows, Duration taken);
  void finish(const FarOutcome& outcome) { outcome_ = outcome; }

 private:
  CommandHost(const Home& home, const PumpRoute& route, const std::string& replicat, const FarListener& listener);
  ~CommandHost();

  void spawn(std::uint32_t channel, std::function<void(Channel&)> work);

  const Home& home_;
  const PumpRoute& route_;
  const FarListener& listener_;
  const ReadySettings of_extract_;
  Channels channels_;
  std::mutex operator_mutex_;
  std::optional<FarOutcome> outcome_;
  std::mutex threads_mutex_;
  std::set<std::uint32_t> used_channels_{kCommandChannel};
  std::optional<Error> breach_;  // Why a thread broke the link off.
  bool is_ending_ = false;
  std::list<std::future<void>> threads_;
};

using HostCalls = RemoteCalls<&CommandHost::open_source, &CommandHost::wait_for_capture, &CommandHost::capture_through,
                              &CommandHost::warn, &CommandHost::ask, &CommandHost::show_progress, &CommandHost::finish>;

}  // namespace redogate::admin
