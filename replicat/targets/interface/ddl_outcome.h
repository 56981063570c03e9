#pragma once

#include <string>
#include <string_view>

namespace redogate::replicat {

// What became of DDL that did not fail.
struct DdlOutcome {
  enum class Kind {
    kApplied,
    kNotNeeded,  // The target is as the statement would leave it.
    kSkipped,    // The target stays different from the source.
  };

  static constexpr DdlOutcome applied() { return {Kind::kApplied, "applied"}; }
  static constexpr DdlOutcome not_needed(std::string_view words = "needs nothing done here") {
    return {Kind::kNotNeeded, words};
  }
  static constexpr DdlOutcome skipped(std::string_view reason) { return {Kind::kSkipped, reason}; }

  bool is_applied() const { return kind == Kind::kApplied; }
  bool is_skipped() const { return kind == Kind::kSkipped; }
  std::string text() const { return (is_skipped() ? "skipped, as " : "") + std::string{words}; }  // For the report.

  Kind kind;
  std::string_view words;  // A literal.
};

}  // namespace redogate::replicat
