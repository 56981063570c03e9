// The extract's home, as the rgsci sees it that a manager has started for that home's command.
#pragma once

#include "admin/remote/command_host.h"

namespace redogate::admin {

class FarHome final : public FarExtract {
 public:
  explicit FarHome(UniqueFd to_manager);  // It waits for the command.

  const FarCommand& command() const { return command_; }

  const Settings& settings() const override { return settings_; }
  std::unique_ptr<extract::SourceSnapshot> open_source() override;
  bool wait_for_capture(Lsn position, Instant deadline) override;
  void capture_through(Lsn position) override { call<&CommandHost::capture_through>(position); }
  void show_progress(double share_done, std::uint64_t rows, Duration taken) override;

  void warn(const std::string& text) { call<&CommandHost::warn>(text); }
  std::string ask(const std::string& question) { return call<&CommandHost::ask>(question); }
  void finish(const FarOutcome& outcome);

 private:
  template <auto Method, typename... Arguments>
  ResultOf<Method> call(const Arguments&... arguments) {
    const std::lock_guard lock{mutex_};
    return HostCalls::call<Method>(channel_, {arguments...});
  }

  Channels channels_;
  Channel channel_{channels_, kCommandChannel};
  std::mutex mutex_;
  std::atomic<std::uint32_t> last_channel_ = kCommandChannel;
  FarCommand command_;
  Settings settings_;
};

}  // namespace redogate::admin
