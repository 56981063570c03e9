#pragma once

#include <array>
#include <stdexcept>
#include <string>
#include <string_view>

namespace redogate::replicat {

// The target would not take a row. Its transaction is then of no further use. Every target gives its
// reasons as SQLSTATEs, since REPERROR and DDLERROR name them so.
struct Refusal : std::runtime_error {
  static constexpr std::string_view kSeveralRows = "21000";
  static constexpr std::string_view kAlteredValue = "22000";
  static constexpr std::string_view kNotSupported = "0A000";

  Refusal(const std::string& message, bool is_duplicate, std::string_view state = "23000")
      : runtime_error{message}, duplicate{is_duplicate} {
    state.copy(state_.data(), state_.size());
  }
  std::string_view sqlstate() const { return {state_.data(), state_.size()}; }

  bool duplicate;

 private:
  std::array<char, 5> state_{};
};

// The server is out of locks or memory, or at a configured limit. A smaller transaction may fit.
inline bool is_exhaustion(std::string_view sqlstate) {
  return sqlstate == "53000" || sqlstate == "53200" || sqlstate == "53400";
}

}  // namespace redogate::replicat
