// redogate.yaml: what is the same for all groups in a home.
#pragma once

#include <string>

#include "common/daemon/home.h"

namespace redogate {

enum class LogLevel { kInfo, kWarning, kError };

struct SiteSettings {
  LogLevel log_level = LogLevel::kInfo;
};

// Mistakes are thrown as an Error that reads FILE:LINE:COLUMN: message.
SiteSettings parse_site_settings(const std::string& file, const std::string& content);
SiteSettings read_site_settings(const Home& home);  // The file is optional.

}  // namespace redogate
