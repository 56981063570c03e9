#include "common/mysql/writer_mark.h"

#include <sstream>

#include "common/change/tag.h"
#include "common/mysql/values/hex.h"

namespace redogate::mysql {
namespace {

const std::string kStartOfMark = "/* redogate ";

}  // namespace

std::string WriterMark::as_comment() const { return kStartOfMark + tag + ' ' + to_hex(origins) + " */ "; }

std::optional<WriterMark> WriterMark::in_statement(std::string_view statement) {
  if (!statement.starts_with(kStartOfMark)) return std::nullopt;
  std::string tag;
  std::string digits;
  std::istringstream{std::string{statement.substr(kStartOfMark.size())}} >> tag >> digits;
  if (normal_tag(tag) != tag) return std::nullopt;
  return WriterMark{tag, from_hex(digits).value_or("")};
}

}  // namespace redogate::mysql
