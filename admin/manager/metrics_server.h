// A small HTTP server on a thread of its own. It takes 64 clients at once, each for 10 seconds and one request of 8 KB.
#pragma once

#include <functional>
#include <memory>

#include "common/daemon/site_settings.h"

namespace redogate::admin {

struct Page {
  unsigned status;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
};

class MetricsServer {
 public:
  using Pages = std::function<Page(std::string_view path)>;

  MetricsServer(const SiteSettings& site, std::vector<AccessRule> access, Pages pages);  // Throws if it cannot listen.
  ~MetricsServer();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace redogate::admin
