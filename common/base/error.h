#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "common/base/codes.h"

namespace redogate {

// A failure that the operator has to act on. what() is the cause, with its object and place, then the next step.
class Error : public std::runtime_error {
 public:
  Error(Code code, std::string_view cause, std::string_view next_step);

  Code code() const { return code_; }  // Callers and tests branch on this, never on the text.
  std::string_view cause() const { return {what(), cause_size_}; }
  std::string_view next_step() const;

 private:
  Code code_;
  std::size_t cause_size_;
  std::size_t next_step_size_;
};

// An Error for a failed system call: "cannot <action> <object>: <reason>".
[[noreturn]] void throw_system_error(int error_number, std::string_view action, std::string_view object);

// For the program's own logic, in release builds too: carrying on could corrupt a target.
[[noreturn]] void abort_on_broken_invariant(const char* what);
inline void invariant(bool holds, const char* what) {
  if (!holds) abort_on_broken_invariant(what);
}

}  // namespace redogate
