// Turns WAL pages into verified records.
//
// It reads only below the durable end of the log, where bytes never change. So it never reads anything twice, and
// whatever fails a check there is damage rather than the end of the log.
#pragma once

#include "common/base/error.h"
#include "extract/sources/postgres_wal/wal/record.h"
#include "extract/sources/postgres_wal/wal/source_identity.h"
#include "extract/sources/postgres_wal/wal/wal_bytes.h"

namespace redogate::extract {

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
  bool enter_log();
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
  bool entered_ = false;  // The headers of the segment and page that were sought have been checked.

  Lsn cursor_;  // The next byte to take.
  Lsn window_start_;
  ByteBuffer window_;
  Lsn record_start_;
  ByteBuffer partial_;  // A record that crosses a page, or the durable end.
  std::size_t missing_bytes_ = 0;
  Record record_;
};

}  // namespace redogate::extract
