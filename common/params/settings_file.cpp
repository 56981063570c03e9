#include "common/params/settings_file.h"

#include <fmt/core.h>

#include "common/base/error.h"
#include "common/params/encoding.h"
#include "common/params/statement.h"

namespace redogate::params {

void refuse_broken_link(const Path& file) {
  std::error_code error;
  for (Path part = file; part.has_relative_path() && !std::filesystem::exists(part, error); part = part.parent_path()) {
    if (error) throw_system_error(error.value(), "look up", file.string());
    if (!std::filesystem::is_symlink(part, error)) continue;
    throw Error{
        Code::kFileAccess,
        fmt::format("cannot look up {}: {} is a broken link", file.string(), part == file ? "it" : part.string()),
        "Restore its target, or remove the link."};
  }
}

void refuse_hidden_lines(const std::string& file, std::string_view text) {
  Place place{1, 1};
  bool may_be_comment = false;
  for (; !text.empty(); text.remove_prefix(1), ++place.column) {
    if (text.front() == '\n') place = {place.line + 1, 0};
    may_be_comment = text.front() != '\n' &&
                     (may_be_comment || text.starts_with("--") || text.front() == '#' || text.front() == '!');
    if (text.front() == '\0') throw error_at(file, place, "byte 0x00 is not text in UTF-8. Save the file as UTF-8");
    if (may_be_comment && (text.starts_with("\xC2\x85") || text.starts_with("\u2028") || text.starts_with("\u2029")))
      throw error_at(file, place,
                     "a Unicode line separator does not end a comment. Save the file with plain line ends");
  }
}

std::optional<std::string> read_settings_file(FileSystem& files, const Path& file, std::uint64_t limit_bytes) {
  refuse_broken_link(file);
  std::error_code ignored;
  if (std::filesystem::exists(file, ignored)) {
    if (!std::filesystem::is_regular_file(file, ignored)) throw error_at(file.string(), {}, "this is not a file");
    if (std::filesystem::file_size(file, ignored) > limit_bytes)
      throw error_at(file.string(), {}, fmt::format("the file is larger than the limit of {} bytes", limit_bytes));
  }
  const auto content = files.read_whole(file, limit_bytes);
  if (!content) return std::nullopt;
  std::string text = to_plain_text(*content);
  refuse_hidden_lines(file.string(), text);
  return text;
}

}  // namespace redogate::params
