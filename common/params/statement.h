// Splits a parameter file into statements, without comments and continuation marks.
#pragma once

#include <string>
#include <vector>

#include "common/base/error.h"

namespace redogate::params {

inline constexpr std::size_t kLargestFileBytes = 4 << 20;

struct Place {
  std::uint32_t line = 1;
  std::uint32_t column = 1;  // In characters.
};

struct Statement {
  std::string file;  // Empty for a command, whose errors need no place.
  std::string text;
  std::vector<Place> places;  // Of each byte of the text, and of its end.
};

// "FILE:LINE:COLUMN: message"
std::string at_place(std::string_view file, Place place, std::string_view message);
Error error_at(std::string_view file, Place place, std::string_view message);

std::vector<Statement> split_statements(const std::string& file, std::string_view content);

// One line of rgsci, without its comment.
Statement command_statement(std::string_view line);

}  // namespace redogate::params
