// A group's settings for real work, as opposed to a check of their syntax.
#pragma once

#include "common/daemon/home.h"

namespace redogate {

// While it lives, the variables of SETENV are in this process's environment.
class ReadySettings : public Settings {
 public:
  // Throws if the file has a mistake or lacks what a start needs. Resolves USERIDALIAS.
  ReadySettings(const Home& home, const Group& group);
  ReadySettings(const ReadySettings&) = delete;
  ~ReadySettings();

 private:
  std::vector<std::pair<std::string, std::optional<std::string>>> replaced_;
};

}  // namespace redogate
