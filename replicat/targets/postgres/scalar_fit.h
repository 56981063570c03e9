// Whether a type of the target keeps a value of one of the source's as it is. Values are judged by their text.
//
// Only what the server would alter in silence is looked for. What it refuses by itself, such as an overflow, is left to
// it.
#pragma once

#include <cstdint>
#include <string>

namespace redogate::replicat {

struct ScalarType {
  std::string_view name;
  std::int32_t modifier;
};

struct ScalarFit {
  enum class Test : std::uint8_t {
    kAlways,
    kNever,
    kPrintsBack,  // Only the server can tell, by printing what it has read.
    kPlaces,      // At most `limit` decimal places.
    kWhole,
    kFloat4,
    kFloat8,
    kFraction,  // At most `limit` places of a second.
    kMidnight,
    kFinite,
    kCharacters,  // At most `limit`.
    kPadded,      // To `limit` characters, with blanks that then mean nothing.
    kBytes,       // At most `limit`.
  };

  static ScalarFit between(ScalarType source, ScalarType target);

  // False if the value would be altered. For kWhole it may respell `text`, as 7 for 7.00.
  bool takes(std::string& text) const;

  Test test = Test::kAlways;
  int limit = 0;
  bool from_string = false;  // Then a number must be spelt as it will be printed.
  bool from_integer = false;
};

bool is_string_type(std::string_view name);

}  // namespace redogate::replicat
