#include "extract/sources/postgres_wal/log/partial_segment.h"

#include "extract/sources/postgres_wal/wal/page_header.h"
#include "extract/sources/postgres_wal/wal/record_reader.h"

namespace redogate::extract {
namespace {

// Where to begin, so as to come to the first record that ends in the segment.
Lsn record_at_or_before(WalBytes& log, const SourceIdentity& identity, Lsn segment, Lsn known) {
  for (Lsn page = segment; page > known; page.value -= kPageBytes) {
    std::array<char, page_header::kShortBytes> header{};
    log.read(page, header);
    const std::size_t continued = page_header::continued_bytes(header.data());
    const std::size_t offset = (page == identity.segment_start(page) ? page_header::kLongBytes : header.size()) +
                               align_up(continued, kRecordAlignment);
    if (continued == 0) return page;
    if (page != segment && offset < kPageBytes) return page + offset;
  }
  return known;
}

}  // namespace

std::optional<Lsn> end_of_whole_records(WalBytes& log, const SourceIdentity& identity, Lsn segment, Lsn known) {
  std::optional<Lsn> end;
  try {
    RecordReader reader{log, identity};
    reader.seek(record_at_or_before(log, identity, segment, known), {});
    while (reader.next(segment + identity.segment_bytes) != nullptr) end = reader.position();
  } catch (const Error& error) {
    if (!is_end_of_readable_log(error)) throw;
  }
  return end;
}

}  // namespace redogate::extract
