// Turns WAL pages into verified records, as PostgreSQL's xlogreader.c does.
//
// The WAL is a run of 8 kB pages, each with a header. Records lie end to end between the headers, aligned to 8 bytes,
// and may go on across pages and segments. A record within one page is parsed where it lies in the read buffer; a
// longer one is first copied together.
//
// Why nothing is lost or invented:
// - The reader never looks at or beyond the durable end, which the caller passes in. Below it bytes never change, and
//   no crash of the server takes them back. So a failed check means damage, never "the log ends here": the reader
//   stops with an error, and skips nothing.
// - Each page must have the version's magic number and its own address, which the stale pages of a recycled segment do
//   not. Each segment must have the cluster's system identifier. Each record must match its CRC, and name the record
//   before it, which shows that none is missing.
// - A server that crashes while it writes a long record leaves its first part in the log, and flags the page at which
//   it goes on. That part is dropped: the record was never whole, so no commit depends on it.
// - The server may recycle a segment while it is being read. So after a failed check the bytes are fetched once more,
//   and only a second failure is reported.
//
// The reader stores nothing. After a crash of the extract, the caller seeks to the position in its checkpoint.
#pragma once

#include <optional>
#include "common/base/error.h"
#include "extract/sources/postgres_wal/wal/record.h"
#include "extract/sources/postgres_wal/wal/source_identity.h"
#include "extract/sources/postgres_wal/wal/wal_bytes.h"

namespace redogate::extract {

// For a reader that does not know where the log ends, and so reads on until it fails.
inline bool is_end_of_readable_log(const Error& error) {
  return error.code() == Code::kWalDamaged || error.code() == Code::kWalIncomplete || error.code() == Code::kWalMissing;
}

class RecordReader {
 public:
  RecordReader(WalBytes& source, const SourceIdentity& identity);

  // `record` is where one begins, or the end of the one before. `previous` is where that began, if known.
  void seek(Lsn record, Lsn previous);

  // After a failover the same LSNs may hold other bytes.
  void forget_read_ahead() { seek(position_, previous_); }

  // The next record if it ends at or below `durable_end`, else null. It lives until the next call.
  // Throws an Error for damage, and passes on those of the source; it may be called again after either.
  const Record* next(Lsn durable_end);

  Lsn position() const { return position_; }  // The end of the last record returned.

  // For a record that is whole but makes no sense.
  Error damage(Lsn at, std::string_view cause) const;

 private:
  const Record* read_record();
  // These three return false if what they need is not durable yet, and throw if it is wrong.
  bool check_start();
  bool pass_page_header();
  bool check_page_header(Lsn page);

  const Record* finish_record(Bytes bytes, Lsn end);
  const char* bytes_at(Lsn at, std::size_t size);
  const char* refill(Lsn at, std::size_t size);

  WalBytes& source_;
  const SourceIdentity& identity_;
  const WalVersion& version_;
  Lsn durable_end_;
  Lsn position_;
  Lsn previous_;
  bool start_checked_ = false;  // The headers of the segment and page that were sought have been checked.

  Lsn cursor_;  // The next byte to take.
  Lsn buffer_start_;
  ByteBuffer buffer_;
  Lsn record_start_;
  ByteBuffer partial_;             // A record that crosses a page, or the durable end.
  std::size_t missing_bytes_ = 0;  // Of that record.
  Record record_;
};

// Where a reader can begin in a segment. The segment's end if one record fills it.
Lsn find_first_record(WalBytes& source, const SourceIdentity& identity, Lsn segment);

// Goes back through the log segment by segment, as far as it can be had.
class BackwardSteps {
 public:
  BackwardSteps(WalBytes& source, const SourceIdentity& identity, Lsn from)
      : source_{source}, identity_{identity}, segment_{identity.segment_start(from) + identity.segment_bytes} {}

  // The first record of the oldest segment that these steps reach, where the first step is to the segment of `from`.
  // Nothing if they reach none.
  std::optional<Lsn> take(std::uint64_t steps);
  bool is_at_oldest() const { return is_at_oldest_; }

 private:
  WalBytes& source_;
  const SourceIdentity& identity_;
  Lsn segment_;
  bool is_at_oldest_ = false;
};

}  // namespace redogate::extract
