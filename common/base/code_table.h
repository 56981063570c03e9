// What each message code means, and what to do about it. It drives HELP RG-nnnn and docs/messages.md.
#pragma once

#include <span>
#include <string_view>

#include "common/base/codes.h"

namespace redogate {

struct CodeEntry {
  Code code;
  std::string_view meaning;
  std::string_view action;  // Something to type or do. GROUP stands for a group's name.
};

// One entry for each Code, in the order of their numbers.
std::span<const CodeEntry> code_table();

// The heading under which the manual lists `code`. Each hundred has its own.
std::string_view area_of(Code code);

}  // namespace redogate
