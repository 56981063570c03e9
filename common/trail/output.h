// Where a trail's blocks go: to its files, or to a manager that writes them. Also how a writer finds the trail's tail
// after a crash.
//
// The trail is its own commit point: a transaction is captured once the block with its commit is whole in a file. The
// checkpoint only names a Mark that was synced. On opening, LocalOutput verifies the blocks from that mark on, across
// files, and cuts off all that follows the last commit or heartbeat. The extract then reads its log again and leaves
// out the transactions up to that commit, so none is lost and none is written twice.
//
// Three rules make this right.
//  - A block that holds a commit also ends with one (see Writer), so the cut is always between two blocks.
//  - Each header has its own checksum, that of its payload, and that of the header before it. A torn block fails the
//    first two, and one that is left from an earlier tail fails the third. A block's header also has a number drawn by
//    the process that wrote it, so a tail that is written again has other checksums than the one that it replaces.
//  - A file is ended and synced before the next is created, and the next appears whole, by a rename. So only the last
//    file can be torn.
//
// What a crash leaves, and what follows from it:
//  - The writer died inside a block or a transaction. That part is cut off. A reader may have had its first changes: it
//    finds that the block before its mark is gone or is another, and reports Reader::Event::kCutBack.
//  - It died between a file's end block and the next file. The end block is cut off, and is written again.
//  - It died while cutting back. Files are removed newest first, each durably, so what is left has no gap, and the next
//    search ends at the same commit.
//  - The power failed, and unsynced blocks are missing, torn or zero. The search ends at the first of them, and the
//    source's log, which is released only behind a synced mark, gives those transactions again. A reader that had
//    applied them resumes after its CSN, never at an offset, and so passes over them.
//  - The synced mark itself is not there. No crash explains that, so it is reported as damage.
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
