#include "common/daemon/ready_settings.h"

#include <cstdlib>
#include <ranges>

#include "common/base/error.h"
#include "common/daemon/credential_store.h"

namespace redogate {

ReadySettings::ReadySettings(const Home& home, const Group& group)
    : Settings{home.read_settings(group.name, group.kind)} {
  if (check_only) return;
  if (!obstacles.empty()) throw Error{Code::kParameter, obstacles.front(), ""};
  database.login = resolve_login(home, database);
  for (const auto& [name, value] : environment) {
    const char* before = std::getenv(name.c_str());
    replaced_.emplace_back(name, before == nullptr ? std::nullopt : std::optional<std::string>{before});
    ::setenv(name.c_str(), value.c_str(), 1);
  }
}

ReadySettings::~ReadySettings() {
  for (const auto& [name, value] : std::views::reverse(replaced_)) {
    if (value) {
      ::setenv(name.c_str(), value->c_str(), 1);
    } else {
      ::unsetenv(name.c_str());
    }
  }
}

}  // namespace redogate
