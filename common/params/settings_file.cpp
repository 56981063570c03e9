#include "common/params/settings_file.h"

#include <fmt/core.h>
#include <iconv.h>

#include "common/base/error.h"
#include "common/params/encoding.h"
#include "common/params/statement.h"

namespace redogate::params {
namespace {

bool is_marked_as_utf16(std::string_view content) {
  return content.starts_with("\xFF\xFE") || content.starts_with("\xFE\xFF");
}

// iconv takes the byte order from the mark.
std::string from_utf16(const std::string& file, std::string content) {
  iconv_t converter = ::iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) throw_system_error(errno, "convert from UTF-16", file);
  std::string text(content.size() * 2, '\0');
  char* from = content.data();
  char* to = text.data();
  std::size_t left = content.size();
  std::size_t room = text.size();
  ::iconv(converter, &from, &left, &to, &room);
  ::iconv_close(converter);
  if (left > 0) {
    throw error_at(
        file, {},
        fmt::format("what begins at byte {} is not text in UTF-16. Save the file as UTF-8", content.size() - left));
  }
  text.resize(text.size() - room);
  return text;
}

// A zero byte, or a line end that no parser here knows, would hide the lines after it.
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

}  // namespace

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
  std::string text = to_plain_text(is_marked_as_utf16(*content) ? from_utf16(file.string(), *content) : *content);
  refuse_hidden_lines(file.string(), text);
  return text;
}

}  // namespace redogate::params
