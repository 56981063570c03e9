#include "extract/sources/postgres_wal/log/log_file.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/byte_reader.h"
#include "common/base/error.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kPieceBytes = 128 * kKiB;

}  // namespace

std::optional<LogFile> LogFile::open(FileSystem& files, const Path& path) {
  auto file = files.open(path, OpenMode::kRead);
  if (!file) return std::nullopt;
  return LogFile{path, std::move(file)};
}

LogFile::LogFile(Path path, std::unique_ptr<File> file) : path_{std::move(path)}, file_{std::move(file)} { rewind(); }

void LogFile::rewind() {
  std::array<char, 4> start{};
  decompressor_ = Decompressor::for_file_beginning({start.data(), file_->read(0, start)});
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
