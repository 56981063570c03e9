#include "extract/sources/postgres_wal/wal/record_reader.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/activity.h"
#include "common/base/byte_reader.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kWindowBytes = 256 * kKiB;
constexpr std::size_t kShortHeaderBytes = 24;
constexpr std::size_t kLongHeaderBytes = 40;
constexpr std::uint16_t kPageContinuesRecord = 1;
constexpr std::uint16_t kPageAbandonsRecord = 8;
constexpr std::uint8_t kSwitchSegment = 0x40;

std::size_t left_in_page(Lsn at) { return kPageBytes - at.value % kPageBytes; }

}  // namespace

RecordReader::RecordReader(WalBytes& source, const SourceIdentity& identity)
    : source_{source}, identity_{identity}, version_{identity.wal_version()} {}

void RecordReader::seek(Lsn record, Lsn previous) {
  position_ = cursor_ = record;
  previous_ = previous;
  entered_ = false;
  window_.clear();
  missing_bytes_ = 0;
}

const Record* RecordReader::next(Lsn durable_end) {
  durable_end_ = durable_end;
  for (bool second_try = false;; second_try = true) {
    try {
      return read_record();
    } catch (const Malformed& malformed) {
      // The server may have recycled the file while it was open. Then the second try finds it gone, or archived.
      const Lsn at = cursor_;
      const Error error = damage(at, malformed.what());
      forget_read_ahead();
      source_.distrust(at);
      if (second_try) throw Error{error};
    }
  }
}

Error RecordReader::damage(Lsn at, std::string_view cause) const {
  return {Code::kWalDamaged,
          fmt::format("WAL segment {} is damaged at LSN {}: {}", source_.describe(at), to_string(at), cause),
          "Replace the segment with a good copy, from the archive or a standby, and start the extract again."};
}

const Record* RecordReader::read_record() {
  if (!entered_ && !enter_log()) return nullptr;
  for (;;) {
    if (cursor_.value % kPageBytes == 0 && !pass_page_header()) return nullptr;
    if (missing_bytes_ == 0) {
      const char* length = bytes_at(cursor_, sizeof(std::uint32_t));
      if (length == nullptr) return nullptr;
      const auto size = load<std::uint32_t>(length);
      if (size < kRecordHeaderBytes) throw Malformed{fmt::format("a record has the impossible length {}", size)};
      record_start_ = cursor_;
      if (size <= left_in_page(cursor_)) {
        const char* whole = bytes_at(cursor_, size);
        return whole == nullptr ? nullptr : finish_record({whole, size}, cursor_ + size);
      }
      partial_.reset(kWindowBytes);
      missing_bytes_ = size;  // Memory follows the pages that bear this length out, never the length alone.
    }
    const std::size_t size = std::min(missing_bytes_, left_in_page(cursor_));
    const char* piece = bytes_at(cursor_, size);
    if (piece == nullptr) return nullptr;
    partial_.append({piece, size});
    missing_bytes_ -= size;
    if (missing_bytes_ == 0) return finish_record(partial_.view(), cursor_ + size);
    cursor_ = cursor_ + size;
  }
}

const Record* RecordReader::finish_record(Bytes bytes, Lsn end) {
  parse_record(bytes, version_, record_);
  if (previous_ != Lsn{} && record_.previous != previous_) {
    throw Malformed{
        fmt::format("a record follows {} instead of {}", to_string(record_.previous), to_string(previous_))};
  }
  const bool ends_segment = record_.manager == ResourceManager::kXlog && (record_.info & 0xF0) == kSwitchSegment;
  position_ = cursor_ = Lsn{align_up(end.value, ends_segment ? identity_.segment_bytes : 8)};
  previous_ = record_.lsn = record_start_;
  return &record_;
}

bool RecordReader::enter_log() {
  const Lsn segment{cursor_.value - cursor_.value % identity_.segment_bytes};
  const Lsn page{cursor_.value - cursor_.value % kPageBytes};
  if (cursor_ >= durable_end_) return false;
  entered_ = (segment == page || check_page_header(segment)) && (page == cursor_ || check_page_header(page));
  return entered_;
}

bool RecordReader::check_page_header(Lsn page) {
  const bool first = page.value % identity_.segment_bytes == 0;
  const char* header = bytes_at(page, first ? kLongHeaderBytes : kShortHeaderBytes);
  if (header == nullptr) return false;
  const auto magic = load<std::uint16_t>(header);
  if (const auto system_id = first ? load<std::uint64_t>(header + 24) : identity_.system_id;
      system_id != identity_.system_id && magic >> 12 == version_.page_magic >> 12) {
    throw Error{Code::kOtherCluster,
                fmt::format("WAL segment {} belongs to another cluster: its system identifier is {}, not {}",
                            source_.describe(page), system_id, identity_.system_id),
                "Put this cluster's own segment there, or mend the folder in TRANLOGOPTIONS."};
  }
  if (magic != version_.page_magic) {
    throw Malformed{fmt::format("page {} has the magic number {:04X}, not PostgreSQL {}'s {:04X}", to_string(page),
                                magic, version_.major, version_.page_magic)};
  }
  if (const Lsn address{load<std::uint64_t>(header + 8)}; address != page) {
    throw Malformed{fmt::format("page {} holds the WAL of {}", to_string(page), to_string(address))};
  }
  return true;
}

bool RecordReader::pass_page_header() {
  if (!check_page_header(cursor_)) return false;
  const char* header = bytes_at(cursor_, kShortHeaderBytes);
  const auto flags = load<std::uint16_t>(header + 2);
  if ((flags & kPageAbandonsRecord) != 0)
    missing_bytes_ = 0;  // A crash cut the record off, and the server went on here.
  const std::size_t continued = (flags & kPageContinuesRecord) != 0 ? load<std::uint32_t>(header + 16) : 0;
  if (continued != missing_bytes_) {
    throw Malformed{fmt::format("a page continues a record with {} bytes instead of {}", continued, missing_bytes_)};
  }
  cursor_ = cursor_ + (cursor_.value % identity_.segment_bytes == 0 ? kLongHeaderBytes : kShortHeaderBytes);
  return true;
}

// Null unless all of them are durable. They lie within one page.
inline const char* RecordReader::bytes_at(Lsn at, std::size_t size) {
  const bool buffered = at >= window_start_ && at + size <= window_start_ + window_.size();
  return buffered ? window_.data() + (at - window_start_) : refill(at, size);
}

const char* RecordReader::refill(Lsn at, std::size_t size) {
  if (at + size > durable_end_) return nullptr;
  const bool overlaps = at >= window_start_ && at < window_start_ + window_.size();
  window_.erase_front(overlaps ? at - window_start_ : window_.size());
  window_start_ = at;
  const Lsn end = std::min({at + kWindowBytes, durable_end_, Lsn{align_up(at.value + 1, identity_.segment_bytes)}});
  while (window_.size() < size) {
    const Lsn from = at + window_.size();
    // The window counts the new bytes only once they are there, in case the source throws.
    char* room = window_.extend(end - from);
    window_.truncate(from - at);
    const ActivityScope scope{Activity::kReadLog};
    const std::size_t bytes = source_.read(from, {room, end - from});
    window_.extend(bytes);
    count_work(Activity::kReadLog, bytes);
  }
  return window_.data();
}

}  // namespace redogate::extract
