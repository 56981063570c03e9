// Files of chunks, which are runs of whole entries. Spill and bounded recovery each have a store.
// A transaction's bytes never change, so a BR checkpoint can share a spill file that is still growing.
#pragma once

#include <atomic>
#include <memory>

#include "common/base/cipher.h"
#include "common/base/file_system.h"

namespace redogate::extract {

struct ChunkFile {
  Path path;
  std::uint64_t size = 0;
  std::uint64_t shared_size = 0;  // A BR checkpoint may refer to this much, so it stays as it is.
};

struct ChunkPlace {
  std::shared_ptr<ChunkFile> file;
  std::uint64_t offset = 0;
  std::uint32_t size = 0;
  std::uint32_t crc = 0;
  bool is_encrypted = false;
};

// A large transaction has a file to itself, so that its room comes back when it ends. Small ones share.
using OwnFile = std::weak_ptr<ChunkFile>;

class ChunkStore {
 public:
  enum class Lifetime { kWhileReferenced, kUntilRemoved };

  // A file is named `prefix`, a random number, `suffix`. With kWhileReferenced the store must outlive its places.
  ChunkStore(FileSystem& files, Path folder, std::string prefix, std::string suffix, Lifetime lifetime,
             std::string master_key = "");

  // Into the shared file if `own` is null. Nothing is synced.
  ChunkPlace append(OwnFile* own, Bytes chunk);
  // In place of a chunk of the same size, in a file that no BR checkpoint shares. Returns its checksum.
  std::uint32_t overwrite(const std::shared_ptr<ChunkFile>& file, std::uint64_t offset, Bytes chunk);
  void shrink(ChunkFile& own, std::uint64_t size);  // As far as it is not shared.
  void close() { open_file_.reset(); }              // Ends a run of appends.

  Path new_path() const;
  std::vector<Path> list_files() const;
  const Path& folder() const { return folder_; }
  std::uint64_t bytes_referenced() const { return bytes_referenced_; }

 private:
  Bytes stored_form(Bytes chunk);
  void turn_to(const std::shared_ptr<ChunkFile>& file);
  std::shared_ptr<ChunkFile> create_file();

  FileSystem& files_;
  Path folder_;
  std::string prefix_;
  std::string suffix_;
  Lifetime lifetime_;
  std::string master_key_;
  std::optional<Encryptor> encryptor_;
  ByteBuffer encrypted_;
  OwnFile shared_;
  OwnFile opened_;
  std::unique_ptr<File> open_file_;
  std::atomic<std::uint64_t> bytes_referenced_ = 0;  // The thread that writes checkpoints may drop the last reference.
};

class ChunkReader {
 public:
  explicit ChunkReader(FileSystem& files) : files_{files} {}

  // Verified; it lives until the next call. Damage throws an Error that names the file.
  Bytes read(const ChunkPlace& place);

 private:
  FileSystem& files_;
  Path open_path_;
  std::unique_ptr<File> open_file_;
  ByteBuffer buffer_;
  Decryptor decryptor_;
};

}  // namespace redogate::extract
