// A home's manager, with its /healthz and /metrics on a free port.
#pragma once

#include <fmt/core.h>

#include <optional>

#include "tests/support/test_home.h"

namespace redogate::test {

class HealthPages {
 public:
  HealthPages(const TestHome& home, const std::string& parameters) {
    write_file(home / "redogate.yaml", fmt::format("metrics:\n  port: {}\n", port_));
    write_file(home / "dirprm/mgr.prm", parameters);
  }

  std::string health() const { return get("/healthz"); }  // Its text, then "# " and its status.
  void wait_for_health(const std::string& part) const {
    wait_for("/healthz to say " + part, [&] { return has(health(), part); });
  }
  // The first sample that begins so, after the prefix.
  std::optional<double> metric(const std::string& start) const {
    const std::string page = get("/metrics");
    const std::size_t line = page.find("\nredogate_" + start);
    if (line == std::string::npos) return std::nullopt;
    return std::stod(page.substr(page.find("} ", line) + 2));
  }
  std::string get(const std::string& path) const {
    return run({{"curl", "-sS", "--noproxy", "*", "-w", "# %{http_code}\n",
                 fmt::format("http://127.0.0.1:{}{}", port_, path)}})
        .out;
  }

 private:
  std::uint16_t port_ = free_port();
};

}  // namespace redogate::test
