#include "common/trail/output.h"

#include <fmt/core.h>

#include "common/base/activity.h"

namespace redogate::trail {
namespace {

Mark create_file(FileSystem& files, const Path& trail, const FileHeader& header) {
  const std::string encoded = encode(header);
  files.replace_durably(file_path(trail, header.sequence), encoded);
  return mark_after(header, encoded);
}

std::unique_ptr<File> open_existing(FileSystem& files, const Path& file) {
  auto opened = files.open(file, OpenMode::kUpdate);
  if (!opened) throw_system_error(ENOENT, "open", file.string());
  return opened;
}

// Nothing past a synced mark has been promised to anyone, so damage there is a torn write and ends the search.
Mark end_of_whole_transactions(FileSystem& files, const Path& trail, BlockReader blocks) {
  Mark last_commit = blocks.mark();
  try {
    while (const auto header = blocks.peek()) {
      blocks.take(*header);
      if (header->kind == BlockKind::kCommitted || header->kind == BlockKind::kHeartbeat) last_commit = blocks.mark();
      if (header->kind != BlockKind::kEndOfFile) continue;
      auto next = BlockReader::open(files, trail, blocks.mark().end.sequence + 1);
      if (!next || next->file_header().link != blocks.mark().checksum) break;
      blocks = std::move(*next);
      if (!blocks.file_header().begins_in_transaction) last_commit = blocks.mark();
    }
  } catch (const Malformed&) {
    return last_commit;
  }
  return last_commit;
}

}  // namespace

Mark create(FileSystem& files, const Path& trail, const Identity& identity) {
  return create_file(files, trail, {.identity = identity});
}

// A file is synced before the next begins, so the last that begins between two transactions will do.
Mark safe_mark(FileSystem& files, const Path& trail, const Identity& identity) {
  std::vector<std::uint32_t> sequences = list_files(files, trail);
  if (sequences.empty()) return create(files, trail, identity);
  for (;; sequences.pop_back()) {
    const auto blocks = BlockReader::open(files, trail, sequences.back());
    if (!blocks) throw_system_error(ENOENT, "open", file_path(trail, sequences.back()).string());
    // If the file before it is purged, the transaction that it begins in has a durable end, so it will do too.
    if (!blocks->file_header().begins_in_transaction || sequences.size() == 1 ||
        sequences.end()[-2] + 1 != sequences.back())
      return blocks->mark();
  }
}

FileHeader header_after(const Identity& identity, const Mark& end, bool in_transaction) {
  if (end.end.sequence == kLastSequence)
    throw Error{Code::kTrailMissing, "the trail has used all its sequence numbers",
                "Add the extract again, with a new trail."};
  return {identity, end.end.sequence + 1, end.last_commit, in_transaction, end.checksum};
}

LocalOutput::LocalOutput(FileSystem& files, Path trail, const Mark& durable) : files_{files}, trail_{std::move(trail)} {
  auto blocks = BlockReader::open(files_, trail_, durable.end.sequence);
  if (!blocks) {
    throw Error{Code::kTrailMissing,
                fmt::format("trail file {} is missing", file_path(trail_, durable.end.sequence).string()),
                "Put it back. The extract goes on from its checkpoint in that file."};
  }
  files_.sync_directory(trail_.parent_path());  // The writer before may have died with a new file's name unsynced.
  identity_ = blocks->file_header().identity;
  blocks->seek(durable);
  if (!blocks->mark_survives()) throw damage(trail_, durable.end, "the file lacks what the checkpoint says it holds");
  std::vector<std::uint32_t> sequences = list_files(files_, trail_);
  // Opened before the search: if blocks that it finds in the page cache never reach the disk, sync() has to fail.
  file_ = open_existing(files_, file_path(trail_, sequences.back()));
  start_ = end_of_whole_transactions(files_, trail_, std::move(*blocks));

  // Newest first, so that neither a reader nor a second crash meets a gap.
  while (sequences.back() > start_.end.sequence) {
    bytes_cut_back_ += file_->size();
    files_.remove(file_path(trail_, sequences.back()));
    files_.sync_directory(trail_.parent_path());
    sequences.pop_back();
    file_ = open_existing(files_, file_path(trail_, sequences.back()));
  }
  if (file_->size() > start_.end.offset) {
    bytes_cut_back_ += file_->size() - start_.end.offset;
    file_->truncate(start_.end.offset);
  }
}

void LocalOutput::begin_file(const FileHeader& header) {
  const ActivityScope scope{Activity::kSyncTrail};
  sync();  // So that only the last file can be torn.
  create_file(files_, trail_, header);
  auto next = open_existing(files_, file_path(trail_, header.sequence));
  const std::lock_guard lock{sync_mutex_};
  file_ = std::move(next);
}

// Linux reports a failed write-back once, and only to descriptors that were open by then. So this syncs the descriptor
// that wrote, and remembers a failure: a second attempt would succeed with the bytes lost.
void LocalOutput::sync() {
  const ActivityScope scope{Activity::kSyncTrail};
  const std::lock_guard lock{sync_mutex_};
  if (sync_failure_) throw Error{*sync_failure_};
  try {
    const std::uint64_t size = file_->size();
    file_->sync();
    file_->uncache_before(end_of_uncached(size));
  } catch (const Error& failure) {
    sync_failure_ = failure;
    throw;
  }
}

}  // namespace redogate::trail
