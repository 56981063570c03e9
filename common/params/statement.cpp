#include "common/params/statement.h"

#include <fmt/core.h>

#include "common/base/text.h"
#include "common/params/text_stream.h"

namespace redogate::params {

std::string to_string(std::string_view file, Place place) {
  return fmt::format("{}:{}:{}", file, place.line, place.column);
}

std::string at_place(std::string_view file, Place place, std::string_view message) {
  return file.empty() ? std::string{message} : fmt::format("{}: {}", to_string(file, place), message);
}

Error error_at(std::string_view file, Place place, std::string_view message) {
  return {file.empty() ? Code::kCommand : Code::kParameter, at_place(file, place, message), ""};
}

Statement command_statement(std::string_view line) {
  TextStream text{"", std::string{trim(line)}};
  Statement statement{""};
  while (!text.at_end()) text.copy_item(statement);
  return text.finish(std::move(statement), true);
}

}  // namespace redogate::params
