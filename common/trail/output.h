// Where a trail's blocks go: to its files, or to a manager that writes them.
#pragma once

#include <mutex>

#include "common/trail/block_reader.h"

namespace redogate::trail {

// Writes the first file of a new trail, durably.
Mark create(FileSystem& files, const Path& trail, const Identity& identity);

// Where a writer with no checkpoint begins to look for the end. A trail that is missing is created.
Mark safe_mark(FileSystem& files, const Path& trail, const Identity& identity);

// Of the file that follows the end-of-file block at `end`.
FileHeader header_after(const Identity& identity, const Mark& end, bool in_transaction);

class Output {
 public:
  virtual ~Output() = default;
  virtual void write(std::uint64_t offset, Bytes bytes) = 0;  // At the end of the present file.
  virtual void begin_file(const FileHeader& header) = 0;
};

class LocalOutput final : public Output {
 public:
  // Goes on after the last whole transaction, and cuts off whatever follows it. `durable` is a mark that was
  // synced, where the search begins.
  LocalOutput(FileSystem& files, Path trail, const Mark& durable);

  void write(std::uint64_t offset, Bytes bytes) override { file_->write(offset, bytes); }
  void begin_file(const FileHeader& header) override;
  // Makes durable all that has been written. Any thread may call it. Once it has failed, it always fails.
  void sync();

  const Identity& identity() const { return identity_; }
  const Mark& start() const { return start_; }
  std::uint64_t bytes_cut_back() const { return bytes_cut_back_; }

 private:
  FileSystem& files_;
  Path trail_;
  Identity identity_;
  Mark start_;
  std::unique_ptr<File> file_;
  std::mutex sync_mutex_;  // Also held to replace the file.
  std::optional<Error> sync_failure_;
  std::uint64_t bytes_cut_back_ = 0;
};

}  // namespace redogate::trail
