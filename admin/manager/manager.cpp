#include "admin/manager/manager.h"

#include <fmt/core.h>

#include "admin/groups/processes.h"
#include "admin/manager/group_reports.h"
#include "admin/manager/metrics.h"
#include "admin/manager/metrics_server.h"
#include "admin/manager/purge.h"
#include "admin/manager/restarter.h"
#include "admin/receiver/receiver.h"
#include "common/daemon/log.h"

namespace redogate::admin {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLookInterval = 500ms;

// Each job runs when the manager starts, and then at its interval.
class Jobs {
 public:
  void add(std::optional<Duration> interval, std::function<void()> work) {
    if (interval) jobs_.push_back({*interval, std::move(work)});
  }

  // One group's damaged files must not end the care of the others.
  void run_due() {
    for (Job& job : jobs_) {
      if (steady_clock() < job.next) continue;
      job.next = steady_clock() + job.interval;
      try {
        job.work();
        job.last_failure.clear();
      } catch (const Error& error) {
        if (job.last_failure != error.what()) log_warning(error.code(), error.what());
        job.last_failure = error.what();
      }
    }
  }

 private:
  struct Job {
    Duration interval;
    std::function<void()> work;
    Instant next{};
    std::string last_failure{};
  };

  std::vector<Job> jobs_;
};

// The manager goes on with its other work, so its status has to tell that it does not listen.
std::unique_ptr<Receiver> start_receiver(Daemon& daemon) {
  const ManagerSettings& settings = daemon.settings().manager;
  try {
    auto receiver = std::make_unique<Receiver>(daemon.home(), settings);
    daemon.report_problem("");
    return receiver;
  } catch (const Error& error) {
    daemon.report_problem(
        fmt::format("it cannot receive trails on PORT {}: {} If no pump sends to this home, take PORT out of mgr.prm.",
                    settings.port.value(), error.what()));
    throw;
  }
}

}  // namespace

void run_manager(Daemon& daemon) {
  const Home& home = daemon.home();
  const ManagerSettings& settings = daemon.settings().manager;
  const SiteSettings site = read_site_settings(home);
  Restarter restarter{home, settings};
  restarter.start_groups();

  std::unique_ptr<MetricsServer> server;
  std::unique_ptr<Receiver> receiver;
  Jobs jobs;
  jobs.add(Duration{}, [&] { restarter.restart_groups(); });
  jobs.add(settings.port ? std::optional{Duration{1s}} : std::nullopt, [&] {
    if (!receiver) receiver = start_receiver(daemon);
  });
  // Another home's manager may have the port, and that is no reason to leave these groups without care.
  jobs.add(site.serve_metrics ? std::optional{Duration{5s}} : std::nullopt, [&] {
    if (server) return;
    server = std::make_unique<MetricsServer>(site, settings.access,
                                             [&](std::string_view path) { return serve_page(home, settings, path); });
    log_info(Code::kMetrics,
             fmt::format("serving /metrics and /healthz on {} port {}", site.metrics_address, site.metrics_port));
  });
  for (const PurgeRule& rule : settings.purges) {
    jobs.add(rule.frequency.value_or(settings.check_interval), [&] { purge_trails(home, rule, settings.purges); });
  }
  if (settings.lag_report || settings.lag_info || settings.lag_critical) {
    jobs.add(settings.lag_report.value_or(settings.check_interval), [&] { report_lag(home, settings); });
  }
  jobs.add(settings.down_report, [&] { report_groups_down(home, settings); });
  jobs.add(settings.up_report, [&] { report_groups_up(home); });

  while (!daemon.stop().raised()) {
    reap_ended_processes();
    jobs.run_due();
    daemon.report_running();
    daemon.serve_requests([](params::Scanner& in, const Request&) { throw Daemon::unknown_request(in, {}); });
    wait_until_readable({daemon.stop().fd(), daemon.requests_fd()}, kLookInterval);
  }
}

}  // namespace redogate::admin
