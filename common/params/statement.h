#pragma once

#include <string>
#include <vector>

#include "common/base/error.h"

namespace redogate::params {

struct Place {
  std::uint32_t line = 1;
  std::uint32_t column = 1;  // In characters.
};

// A parameter or a command, without comments and continuation marks, and with its macros expanded.
struct Statement {
  std::string file;  // Empty for a command, whose errors need no place.
  std::string text{};
  std::vector<Place> places{};  // Of each byte of the text, and of its end. A macro's text has the place of its call.
};

std::string to_string(std::string_view file, Place place);  // FILE:LINE:COLUMN
std::string at_place(std::string_view file, Place place, std::string_view message);
Error error_at(std::string_view file, Place place, std::string_view message);

// One line of rgsci. It has no macros.
Statement command_statement(std::string_view line);

}  // namespace redogate::params
