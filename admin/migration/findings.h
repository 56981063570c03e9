// What a comparison has to say of other things than a table's rows.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace redogate::admin {

struct Finding {
  enum class Weight : std::uint8_t { kFails, kPasses, kRepaired };

  std::string object;  // "VIEW public.v"
  std::string text;    // "is missing"
  Weight weight = Weight::kFails;

  friend bool operator==(const Finding&, const Finding&) = default;
};

// Of one subject, such as the sequences.
struct Findings {
  static constexpr std::size_t kMostKept = 100;  // Of each weight. All are counted.

  void add(Finding finding) {
    std::uint64_t& count = finding.weight == Finding::Weight::kFails    ? failed
                           : finding.weight == Finding::Weight::kPasses ? passed
                                                                        : repaired;
    if (++count <= kMostKept) first.push_back(std::move(finding));
  }

  std::uint64_t compared = 0;
  std::uint64_t failed = 0;
  std::uint64_t passed = 0;
  std::uint64_t repaired = 0;
  std::vector<Finding> first{};

  friend bool operator==(const Findings&, const Findings&) = default;
};

}  // namespace redogate::admin
