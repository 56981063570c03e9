#include "extract/sources/postgres_wal/log/log_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "common/base/byte_reader.h"
#include "common/base/error.h"
#include "extract/sources/postgres_wal/wal/page_header.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kPieceBytes = 128 * kKiB;

void refuse_unreadable_form(const Path& file, Bytes start) {
  if (start.starts_with("Salted__")) {
    throw Error{Code::kArchiveUnusable, file.string() + " is encrypted",
                "Have the tool that has the key fetch the files. For pgBackRest, put TRANLOGOPTIONS RESTORECOMMAND "
                "\"pgbackrest --stanza=NAME archive-get %f %p\" in place of ALTARCHIVELOGDEST."};
  }
  if (start.starts_with("\3757zXZ")) {
    throw Error{Code::kArchiveUnusable, file.string() + " is compressed with xz",
                "Name a command that expands the files in TRANLOGOPTIONS RESTORECOMMAND, in place of "
                "ALTARCHIVELOGDEST."};
  }
}

}  // namespace

bool was_just_written(const Path& file) {
  constexpr std::chrono::seconds kQuietTime{3};
  std::error_code error;
  const auto written = std::filesystem::last_write_time(file, error);
  return !error && std::chrono::abs(std::filesystem::file_time_type::clock::now() - written) < kQuietTime;
}

Error incomplete_file_error(const Path& file) {
  return {Code::kWalIncomplete, fmt::format("WAL file {} is incomplete; it may still be being copied", file.string()),
          "If nothing is copying it, copy it again."};
}

std::optional<LogFile> LogFile::open(FileSystem& files, const Path& path) {
  auto file = files.open(path, OpenMode::kRead);
  if (!file) return std::nullopt;
  return LogFile{path, std::move(file)};
}

LogFile::LogFile(Path path, std::shared_ptr<File> file) : path_{std::move(path)}, file_{std::move(file)} { rewind(); }

void LogFile::rewind() {
  std::array<char, 8> room{};
  const Bytes start{room.data(), file_->read(0, room)};
  refuse_unreadable_form(path_, start);
  decompressor_ = Decompressor::for_file_beginning(start);
  file_offset_ = content_offset_ = 0;
  unread_input_ = {};
}

std::size_t LogFile::read(std::uint64_t offset, std::span<char> into) {
  if (!decompressor_) return file_->read(offset, into);
  if (offset < content_offset_) rewind();
  try {
    for (ByteBuffer passed; content_offset_ < offset; passed.clear()) {
      const std::size_t size = std::min<std::uint64_t>(offset - content_offset_, kPieceBytes);
      if (expand({passed.extend(size), size}) < size) return 0;
    }
    return expand(into);
  } catch (const Malformed& malformed) {
    throw Error{Code::kWalDamaged, fmt::format("WAL file {} is damaged: {}", path_.string(), malformed.what()),
                "Replace it with a good copy and start the extract again."};
  }
}

bool LogFile::has_byte_at(std::uint64_t offset) {
  char byte = 0;
  return read(offset, {&byte, 1}) == 1;
}

std::optional<std::uint64_t> LogFile::system_id() {
  std::array<char, page_header::kLongBytes> header{};
  if (read(0, header) < header.size() || !page_header::is_of_some_version(header.data())) return std::nullopt;
  return load<std::uint64_t>(header.data() + page_header::kSystemId);
}

std::size_t LogFile::expand(std::span<char> into) {
  std::size_t done = 0;
  while (done < into.size()) {
    const std::size_t written = decompressor_->expand(unread_input_, into.subspan(done));
    done += written;
    if (written > 0 || !unread_input_.empty()) continue;
    input_.clear();
    input_.truncate(file_->read(file_offset_, {input_.extend(kPieceBytes), kPieceBytes}));
    if (input_.empty()) break;
    file_offset_ += input_.size();
    unread_input_ = input_.view();
  }
  content_offset_ += done;
  return done;
}

}  // namespace redogate::extract
