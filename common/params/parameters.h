// The table of parameters: for each, who takes it and how it changes the settings.
#pragma once

#include <span>

#include "common/params/scanner.h"
#include "common/params/settings.h"

namespace redogate::params {

inline constexpr std::string_view kShortestBrInterval = "1S";
inline constexpr std::string_view kLongestBrInterval = "96H";

// What is known while a file is being read.
struct Draft {
  Settings settings;
  CollisionPolicy toggles;  // For the MAP statements that follow.
};

struct Parameter {
  std::string_view name;
  std::optional<GroupKind> only_for;
  void (*parse)(Scanner&, Draft&);  // Called after the name.
  bool holds_credentials = false;
};

std::span<const Parameter> parameters();

// GoldenGate's other parameters, which are refused by name rather than as unknown.
std::span<const std::string_view> unsupported_parameters();

}  // namespace redogate::params
