#include "common/base/error.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

namespace redogate {
namespace {

std::string join(std::string_view cause, std::string_view next_step) {
  if (next_step.empty()) return std::string{cause};
  const bool punctuated = cause.ends_with('.') || cause.ends_with('?');
  return fmt::format("{}{} Next step: {}", cause, punctuated ? "" : ".", next_step);
}

std::string_view next_step_after(int error_number) {
  switch (error_number) {
    case ENOSPC:
    case EDQUOT: return "Make room on that file system.";
    case EACCES:
    case EPERM: return "Give this user access to it, or run as a user who has it.";
    case ENOENT: return "Check the path. In a new home, run CREATE SUBDIRS in rgsci.";
    default: return "Check the path, the file system and the system log.";
  }
}

}  // namespace

Error::Error(Code code, std::string_view cause, std::string_view next_step)
    : runtime_error{join(cause, next_step)},
      code_{code},
      cause_size_{cause.size()},
      next_step_size_{next_step.size()} {}

std::string_view Error::next_step() const {
  const std::string_view text = what();
  return text.substr(text.size() - std::min(text.size(), next_step_size_));
}

void throw_system_error(int error_number, std::string_view action, std::string_view object) {
  const bool full = error_number == ENOSPC || error_number == EDQUOT;
  throw Error{full ? Code::kDiskFull : Code::kFileAccess,
              fmt::format("cannot {} {}: {}", action, object, std::generic_category().message(error_number)),
              next_step_after(error_number)};
}

void abort_on_broken_invariant(const char* what) {
  fmt::print(stderr, "ERROR RG-{} broken invariant: {}\n", static_cast<int>(Code::kInternal), what);
  std::abort();
}

}  // namespace redogate
