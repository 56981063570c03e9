#include "extract/sources/postgres_wal/wal/record_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "common/base/activity.h"
#include "common/base/byte_reader.h"
#include "extract/sources/postgres_wal/wal/page_header.h"

namespace redogate::extract {
namespace {

constexpr std::size_t kReadAheadBytes = 256 * kKiB;
constexpr std::uint8_t kSwitchSegment = 0x40;  // XLOG_SWITCH: the rest of the segment is unused.

[[gnu::cold]] Malformed out_of_sequence(Lsn named, Lsn previous) {
  return Malformed{
      fmt::format("a record follows {} instead of {}, as it also does if two servers were promoted to one timeline, "
                  "in which case the target has to be loaded afresh",
                  to_string(named), to_string(previous))};
}

std::size_t left_in_page(Lsn at) { return kPageBytes - at.value % kPageBytes; }

}  // namespace

Lsn find_first_record(WalBytes& source, const SourceIdentity& identity, Lsn segment) {
  Lsn page = segment;
  for (; page - segment < identity.segment_bytes; page = page + kPageBytes) {
    std::array<char, page_header::kShortBytes> header{};
    for (std::size_t size = 0; size < header.size();) size += source.read(page + size, std::span{header}.subspan(size));
    const std::size_t continued = page_header::continued_bytes(header.data());
    if (continued == 0) return page;
    const std::size_t taken = (page == segment ? page_header::kLongBytes : page_header::kShortBytes) + continued;
    if (taken <= kPageBytes) return page + align_up(taken, kRecordAlignment);
  }
  return page;
}

std::optional<Lsn> BackwardSteps::take(std::uint64_t steps) {
  std::optional<Lsn> first;
  for (; steps > 0 && !is_at_oldest_; --steps) {
    segment_.value -= identity_.segment_bytes;
    try {
      is_at_oldest_ = segment_ == Lsn{};
      if (!is_at_oldest_) first = find_first_record(source_, identity_, segment_);
    } catch (const Error& error) {
      if (error.code() == Code::kConnectionLost) throw;
      is_at_oldest_ = true;
    }
  }
  return first;
}

RecordReader::RecordReader(WalBytes& source, const SourceIdentity& identity)
    : source_{source}, identity_{identity}, version_{identity.wal_version()} {}

void RecordReader::seek(Lsn record, Lsn previous) {
  position_ = cursor_ = record;
  previous_ = previous;
  start_checked_ = false;
  buffer_.clear();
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

[[gnu::always_inline]] inline const Record* RecordReader::read_record() {
  if (!start_checked_ && !check_start()) return nullptr;
  for (;;) {
    if (cursor_.value % kPageBytes == 0 && !pass_page_header()) return nullptr;
    if (missing_bytes_ == 0) {
      const char* length = bytes_at(cursor_, sizeof(std::uint32_t));  // XLogRecord.xl_tot_len
      if (length == nullptr) return nullptr;
      const auto size = load<std::uint32_t>(length);
      if (size < kRecordHeaderBytes) throw Malformed{fmt::format("a record has the impossible length {}", size)};
      record_start_ = cursor_;
      if (size <= left_in_page(cursor_)) {
        const char* whole = bytes_at(cursor_, size);
        return whole == nullptr ? nullptr : finish_record({whole, size}, cursor_ + size);
      }
      partial_.reset(kReadAheadBytes);
      missing_bytes_ = size;  // Unverified, so no memory is reserved for it: `partial_` grows page by page.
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

inline const Record* RecordReader::finish_record(Bytes bytes, Lsn end) {
  parse_record(bytes, version_, record_);
  if (previous_ != Lsn{} && record_.previous != previous_) {
    throw out_of_sequence(record_.previous, previous_);
  }
  const bool ends_segment = record_.manager == ResourceManager::kXlog && record_.operation() == kSwitchSegment;
  position_ = cursor_ = Lsn{align_up(end.value, ends_segment ? identity_.segment_bytes : kRecordAlignment)};
  previous_ = record_.lsn = record_start_;
  return &record_;
}

// After a seek: checks the headers of the segment and page that the cursor is in, unless it is about to pass them.
bool RecordReader::check_start() {
  const Lsn segment{cursor_.value - cursor_.value % identity_.segment_bytes};
  const Lsn page{cursor_.value - cursor_.value % kPageBytes};
  if (cursor_ >= durable_end_) return false;
  start_checked_ = (segment == page || check_page_header(segment)) && (page == cursor_ || check_page_header(page));
  return start_checked_;
}

bool RecordReader::check_page_header(Lsn page) {
  const bool first = page.value % identity_.segment_bytes == 0;
  const char* header = bytes_at(page, first ? page_header::kLongBytes : page_header::kShortBytes);
  if (header == nullptr) return false;
  const auto magic = load<std::uint16_t>(header + page_header::kMagic);
  const auto system_id = first ? load<std::uint64_t>(header + page_header::kSystemId) : identity_.system_id;
  if (page_header::is_of_some_version(header) && system_id != identity_.system_id) {
    throw Error{Code::kOtherCluster,
                fmt::format("WAL segment {} belongs to another cluster: its system identifier is {}, not {}",
                            source_.describe(page), system_id, identity_.system_id),
                "Put this cluster's own segment there, or name this cluster's folder in TRANLOGOPTIONS."};
  }
  if (magic != version_.page_magic) {
    throw Malformed{fmt::format("page {} has the magic number {:04X}, not PostgreSQL {}'s {:04X}", to_string(page),
                                magic, version_.major, version_.page_magic)};
  }
  if (const Lsn address{load<std::uint64_t>(header + page_header::kAddress)}; address != page) {
    throw Malformed{fmt::format("page {} holds the WAL of {}", to_string(page), to_string(address))};
  }
  return true;
}

bool RecordReader::pass_page_header() {
  if (!check_page_header(cursor_)) return false;
  const char* header = bytes_at(cursor_, page_header::kShortBytes);
  const auto flags = load<std::uint16_t>(header + page_header::kFlags);
  // A crash cut the record off, and the server went on here.
  if ((flags & page_header::kAbandonsRecord) != 0) missing_bytes_ = 0;
  const std::size_t continued = page_header::continued_bytes(header);
  if (continued != missing_bytes_) {
    throw Malformed{fmt::format("a page continues a record with {} bytes instead of {}", continued, missing_bytes_)};
  }
  cursor_ =
      cursor_ + (cursor_.value % identity_.segment_bytes == 0 ? page_header::kLongBytes : page_header::kShortBytes);
  return true;
}

// The `size` bytes at `at`, which lie within one page. Null unless all of them are durable.
inline const char* RecordReader::bytes_at(Lsn at, std::size_t size) {
  const bool buffered = at >= buffer_start_ && at + size <= buffer_start_ + buffer_.size();
  return buffered ? buffer_.data() + (at - buffer_start_) : refill(at, size);
}

const char* RecordReader::refill(Lsn at, std::size_t size) {
  if (at + size > durable_end_) return nullptr;
  const bool overlaps = at >= buffer_start_ && at < buffer_start_ + buffer_.size();
  buffer_.erase_front(overlaps ? at - buffer_start_ : buffer_.size());
  buffer_start_ = at;
  const Lsn end = std::min({at + kReadAheadBytes, durable_end_, Lsn{align_up(at.value + 1, identity_.segment_bytes)}});
  while (buffer_.size() < size) {
    const Lsn from = at + buffer_.size();
    // The buffer counts the new bytes only once they are there, in case the source throws.
    char* room = buffer_.extend(end - from);
    buffer_.truncate(from - at);
    const ActivityScope scope{Activity::kReadLog};
    const std::size_t bytes = source_.read(from, {room, end - from});
    buffer_.extend(bytes);
    count_work(Activity::kReadLog, bytes);
  }
  return buffer_.data();
}

}  // namespace redogate::extract
