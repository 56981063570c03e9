#include "extract/transactions/chunk_store.h"

#include <fmt/core.h>

#include "common/base/crc32c.h"
#include "common/base/error.h"
#include "common/base/random_id.h"
#include "common/daemon/log.h"

namespace redogate::extract {
namespace {

constexpr std::uint64_t kSharedFileBytes = 16 * kMiB;  // One long transaction keeps all of such a file.

}  // namespace

ChunkStore::ChunkStore(FileSystem& files, Path folder, std::string prefix, std::string suffix, Lifetime lifetime,
                       std::string master_key)
    : files_{files},
      folder_{std::move(folder)},
      prefix_{std::move(prefix)},
      suffix_{std::move(suffix)},
      lifetime_{lifetime},
      master_key_{std::move(master_key)} {}

Bytes ChunkStore::stored_form(Bytes chunk) {
  if (master_key_.empty()) return chunk;
  if (!encryptor_) encryptor_.emplace(master_key_);
  encrypted_.reset(4 * kMiB);
  encryptor_->append(encrypted_, "", chunk);
  return encrypted_.view();
}

void ChunkStore::turn_to(const std::shared_ptr<ChunkFile>& file) {
  if (open_file_ && opened_.lock() == file) return;
  open_file_ = files_.open(file->path, OpenMode::kUpdate);
  if (!open_file_) throw_system_error(ENOENT, "open", file->path.string());
  opened_ = file;
}

std::uint32_t ChunkStore::overwrite(const std::shared_ptr<ChunkFile>& file, std::uint64_t offset, Bytes chunk) {
  chunk = stored_form(chunk);
  turn_to(file);
  open_file_->write(offset, chunk);
  return crc32c(chunk);
}

ChunkPlace ChunkStore::append(OwnFile* own, Bytes chunk) {
  chunk = stored_form(chunk);
  OwnFile& wanted = own != nullptr ? *own : shared_;
  std::shared_ptr<ChunkFile> file = wanted.lock();
  if (!file || (own == nullptr && file->size >= kSharedFileBytes)) opened_ = wanted = file = create_file();
  turn_to(file);
  open_file_->write(file->size, chunk);
  bytes_referenced_ += chunk.size();
  const std::uint64_t offset = std::exchange(file->size, file->size + chunk.size());
  return {std::move(file), offset, static_cast<std::uint32_t>(chunk.size()), crc32c(chunk), encryptor_.has_value()};
}

void ChunkStore::shrink(ChunkFile& own, std::uint64_t size) {
  size = std::max(size, own.shared_size);
  if (size >= own.size) return;
  if (const auto file = files_.open(own.path, OpenMode::kUpdate)) file->truncate(size);
  bytes_referenced_ -= std::exchange(own.size, size) - size;
}

std::shared_ptr<ChunkFile> ChunkStore::create_file() {
  const Path path = new_path();
  files_.create_directories(folder_);
  open_file_ = files_.open(path, OpenMode::kReplace);
  if (lifetime_ == Lifetime::kUntilRemoved) return std::make_shared<ChunkFile>(path);
  const auto release = [this](ChunkFile* unused) {
    const std::unique_ptr<ChunkFile> file{unused};
    bytes_referenced_ -= file->size;
    try {
      files_.remove(file->path);
    } catch (const Error& error) {
      log_warning(error.code(), error.what());  // The next start tries again.
    }
  };
  return {new ChunkFile{path}, release};
}

Path ChunkStore::new_path() const { return folder_ / fmt::format("{}{:016x}{}", prefix_, random_id(), suffix_); }

std::vector<Path> ChunkStore::list_files() const {
  std::vector<Path> paths;
  for (const std::string& name : files_.list(folder_)) {
    if (name.starts_with(prefix_) && name.ends_with(suffix_)) paths.push_back(folder_ / name);
  }
  return paths;
}

Bytes ChunkReader::read(const ChunkPlace& place) {
  const auto damage = [&](std::string_view problem) {
    return Error{Code::kSpillDamaged, fmt::format("{}, a spill or BR file, {}", place.file->path.string(), problem),
                 "Start the extract again: it rebuilds the transaction from its checkpoints and the log."};
  };
  if (!open_file_ || open_path_ != place.file->path) {
    open_path_ = place.file->path;
    open_file_ = files_.open(open_path_, OpenMode::kRead);
    if (!open_file_) throw damage("is missing");
  }
  if (place.size > kMiB && place.size > open_file_->size()) throw damage("is shorter than a chunk that it should hold");
  buffer_.reset(kMiB);
  const std::size_t size = open_file_->read(place.offset, {buffer_.extend(place.size), place.size});
  if (size != place.size || crc32c(buffer_.view()) != place.crc) {
    throw damage(fmt::format("is damaged in the {} bytes from offset {}", place.size, place.offset));
  }
  try {
    return place.is_encrypted ? decryptor_.open(buffer_.view(), "", open_path_.native()) : buffer_.view();
  } catch (const Malformed& malformed) {
    throw damage(fmt::format("is damaged: {}", malformed.what()));
  }
}

}  // namespace redogate::extract
