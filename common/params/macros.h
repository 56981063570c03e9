// Macros are replaced as text, never inside quotes.
#pragma once

#include <map>

#include "common/params/text_stream.h"

namespace redogate::params {

inline constexpr int kDeepestMacroCall = 16;
inline constexpr std::size_t kMostExpandedBytes = 8 << 20;

class Macros {
 public:
  char marker() const { return marker_; }
  void set_marker(char marker) { marker_ = marker; }

  // Takes a definition from `text`, which is at the word MACRO.
  void define(TextStream& text);

  bool is_at_call(const TextStream& text) const;
  bool is_defined(const TextStream& text) const;  // The macro that `text` is at.
  // Takes the call that `text` is at, and puts its expansion there. Returns the macro's name.
  std::string expand(TextStream& text);

 private:
  struct Macro {
    std::vector<std::string> parameters;  // In lower case, as names are.
    std::string body;
  };

  std::string take_name(TextStream& text, std::string_view what) const;
  std::string substitute(const Macro& macro, const std::vector<std::string>& arguments, const TextStream& text,
                         Place call);

  char marker_ = '#';
  std::map<std::string, Macro> macros_;
  std::size_t expanded_bytes_ = 0;
};

}  // namespace redogate::params
