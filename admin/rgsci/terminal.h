// Line editing, history and completion, through libedit. There is one terminal, so there is one of these at most.
#pragma once

#include <optional>

#include "common/daemon/home.h"

namespace redogate::admin {

class Terminal {
 public:
  explicit Terminal(const Home& home);

  static bool is_present();
  // Nothing at the end of input. Ctrl-C gives an empty line.
  std::optional<std::string> read_line(const std::string& prompt);
  static std::string read_reply(const std::string& prompt, bool secret);

  const std::vector<std::string>& earlier_lines() const { return earlier_lines_; }
  void remember(const std::string& line);

 private:
  const Home& home_;
  Path history_file_;
  std::vector<std::string> earlier_lines_;
};

}  // namespace redogate::admin
