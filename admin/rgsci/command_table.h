// The table of commands. It drives dispatch, HELP, completion and docs/commands.md.
#pragma once

#include <span>

#include "admin/commands/call.h"

namespace redogate::admin {

struct Command {
  std::string_view words;
  std::string_view arguments;
  std::string_view summary;
  std::string_view example;
  void (*run)(Call&);
};

std::span<const Command> commands();

// Takes the command's words, or their short forms. Throws, with a suggestion, if they name none.
const Command& take_command(params::Scanner& in);
std::vector<std::string_view> words_of(std::string_view text);
std::string long_form(std::string_view word);  // EXTRACT for ext.

}  // namespace redogate::admin
