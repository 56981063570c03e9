// How an extract of a MySQL target knows a replicat's work. Each of its transactions writes two columns beside its
// checkpoint. DDL commits by itself, and so begins with a comment that has the same.
#pragma once

#include <optional>
#include <string>

namespace redogate::mysql {

inline constexpr std::string_view kOwnPrefix = "redogate_";             // Of the names of Redogate's tables.
inline constexpr std::string_view kOriginsColumn = "redogate_origins";  // The tag is in the column before it.
// The server logs DROP TABLE without its comments. So a replicat first gives a table a name that begins thus.
inline constexpr std::string_view kDroppedPrefix = "redogate_dropped_";

struct WriterMark {
  std::string tag;
  std::string origins{};

  std::string as_comment() const;
  static std::optional<WriterMark> in_statement(std::string_view statement);
};

}  // namespace redogate::mysql
