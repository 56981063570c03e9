#include "admin/receiver/incoming_trail.h"

#include <fmt/core.h>

#include "common/base/crc32c.h"
#include "common/trail/reader.h"

namespace redogate::admin {
namespace {

using trail::BlockHeader;
using trail::BlockKind;

constexpr std::uint64_t kLargestPayload = trail::kLargestRowBytes + 64 * kMiB;
constexpr std::uint64_t kLargestHeartbeat = 4 * kKiB;

trail::Mark mark_in_own_trail(FileSystem& files, const Path& path, const trail::Identity& identity) {
  IncomingTrail::check_is_own(files, path, identity);
  return trail::safe_mark(files, path, identity);
}

}  // namespace

void IncomingTrail::check_is_own(FileSystem& files, const Path& trail, const trail::Identity& identity) {
  if (trail::read_identity(files, trail).value_or(identity) == identity) return;
  throw Error{Code::kTrailMismatch,
              fmt::format("trail {} exists, and is another writer's or has another source", trail.filename().string()),
              "Choose another RMTTRAIL, or move those files away once no replicat needs them. "
              "For a RMTFILE, add PURGE or APPEND."};
}

IncomingTrail::IncomingTrail(FileSystem& files, const Path& trail, const trail::Identity& identity)
    : output_{files, trail, mark_in_own_trail(files, trail, identity)} {
  output_.sync();
}

void IncomingTrail::append(Bytes bytes) {
  while (!bytes.empty()) {
    if (encoded_header_.size() < BlockHeader::kBytes) {
      const Bytes part = bytes.substr(0, BlockHeader::kBytes - encoded_header_.size());
      bytes.remove_prefix(part.size());
      if (encoded_header_.append(part).size() < BlockHeader::kBytes) return;
      begin_block();
    }
    const Bytes part = bytes.substr(0, header_.payload_bytes - payload_bytes_);
    bytes.remove_prefix(part.size());
    crc_ = crc32c(part, crc_);
    const bool is_last = payload_bytes_ + part.size() == header_.payload_bytes;
    if (is_last && crc_ != header_.payload_crc) throw Malformed{"a block's checksum is wrong"};
    if (payload_bytes_ == 0) output_.write(end_.end.offset, encoded_header_);
    output_.write(end_.end.offset + BlockHeader::kBytes + payload_bytes_, part);
    payload_bytes_ += part.size();
    if (is_last) end_block();
  }
}

void IncomingTrail::begin_block() {
  header_ = trail::decode_block_header(encoded_header_);
  if (header_.link != end_.checksum) throw Malformed{"a block does not follow from the one before it"};
  if (header_.payload_bytes > (header_.kind == BlockKind::kEndOfFile ? 0 : kLargestPayload))
    throw Malformed{"a block is larger than the limit"};
  if (header_.kind == BlockKind::kCommitted ? header_.last_commit <= end_.last_commit
                                            : header_.last_commit != end_.last_commit)
    throw Malformed{"a block is out of commit order"};
  if (header_.kind == BlockKind::kHeartbeat && (in_transaction_ || header_.payload_bytes > kLargestHeartbeat))
    throw Malformed{"a heartbeat is inside a transaction, or is too large"};
  payload_bytes_ = crc_ = 0;
}

void IncomingTrail::end_block() {
  end_ = trail::mark_after(end_, header_, std::exchange(encoded_header_, {}));
  if (header_.kind == BlockKind::kOpen || header_.kind == BlockKind::kCommitted)
    in_transaction_ = header_.kind == BlockKind::kOpen;
  if (header_.kind != BlockKind::kEndOfFile) return;
  const trail::FileHeader next = trail::header_after(output_.identity(), end_, in_transaction_);
  output_.begin_file(next);
  end_ = trail::mark_after(next, trail::encode(next));
}

}  // namespace redogate::admin
