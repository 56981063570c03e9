// WAL records, from their pages through capture to a trail; or onto the pages of tables, whichever files they name.
//
// An input has the server's version, a place in a page header and the bits to turn there, and then whole records.
#include "common/base/crc32c.h"
#include "extract/sources/postgres_wal/old_rows/table_pages.h"
#include "extract/sources/postgres_wal/wal/record_reader.h"
#include "tests/fuzz/source.h"
#include "tests/fuzz/targets.h"

namespace redogate::fuzz {
namespace {

using namespace extract;

constexpr std::size_t kShortHeaderBytes = 24;
constexpr std::size_t kLongHeaderBytes = 40;
constexpr Lsn kFirstPage{kFirstRecord.value / kPageBytes * kPageBytes};

class PagedLog final : public WalBytes {
 public:
  explicit PagedLog(const SourceIdentity& identity) : identity_{identity} {
    bytes_ = page_header(kFirstPage, 0);
    bytes_.resize(kFirstRecord - kFirstPage);
  }

  void append(std::string record) {
    if (record.size() >= kRecordHeaderBytes) {
      store(record.data() + 8, previous_.value);
      store(record.data() + 20, crc32c(Bytes{record}.substr(0, 20), crc32c(Bytes{record}.substr(kRecordHeaderBytes))));
    }
    if (bytes_.size() % kPageBytes == 0) bytes_ += page_header(end(), 0);
    previous_ = end();
    for (Bytes left = record; !left.empty();) {
      if (bytes_.size() % kPageBytes == 0) bytes_ += page_header(end(), left.size());
      const Bytes piece = left.substr(0, kPageBytes - bytes_.size() % kPageBytes);
      bytes_ += piece;
      left.remove_prefix(piece.size());
    }
    bytes_.resize(align_up(bytes_.size(), 8));
  }

  void damage_header(std::size_t place, char bits) {
    if (const std::size_t at = kPageBytes + place % kLongHeaderBytes; at < bytes_.size()) bytes_[at] ^= bits;
  }

  Lsn end() const { return kFirstPage + bytes_.size(); }
  std::size_t read(Lsn from, std::span<char> into) override {
    if (from < kFirstPage) return page_header(from, 0).copy(into.data(), into.size());
    return bytes_.copy(into.data(), into.size(), from - kFirstPage);
  }
  void distrust(Lsn /*at*/) override {}
  std::string describe(Lsn at) const override { return identity_.segment_name(1, at); }

 private:
  std::string page_header(Lsn page, std::size_t continued) const {
    const bool is_long = identity_.segment_start(page) == page;
    std::string header(is_long ? kLongHeaderBytes : kShortHeaderBytes, '\0');
    store(header.data(), identity_.wal_version().page_magic);
    header[2] = continued > 0 ? 1 : 0;
    store(header.data() + 8, page.value);
    store(header.data() + 16, static_cast<std::uint32_t>(continued));
    if (is_long) store(header.data() + kShortHeaderBytes, identity_.system_id);
    return header;
  }

  const SourceIdentity& identity_;
  std::string bytes_;
  Lsn previous_;
};

SourceIdentity identity_in(Bytes input) {
  if (input.size() < 3) refuse("it has no records");
  SourceIdentity identity = Source::recorded().identity;
  identity.major_version = static_cast<unsigned char>(input[0]);
  return identity;
}

PagedLog log_in(Bytes input, const SourceIdentity& identity) {
  PagedLog log{identity};
  for (Bytes left = input.substr(3); left.size() >= 4;) {
    const Bytes record = left.substr(0, std::max(load<std::uint32_t>(left.data()), 4U));
    log.append(std::string{record});
    left.remove_prefix(record.size());
  }
  log.damage_header(static_cast<std::uint8_t>(input[1]), input[2]);
  return log;
}

}  // namespace

void read_table_pages(Bytes input) {
  SourceIdentity identity = identity_in(input);
  PagedLog log = log_in(input, identity);
  MemoryFiles files;
  ChunkStore spill{files, "dirtmp", "pages.", ".spill", ChunkStore::Lifetime::kWhileReferenced};
  TablePages pages{identity, {files, spill, {}, [] {}}, [](FileId /*file*/) { return true; }};
  RecordReader reader{log, identity};
  reader.seek(kFirstRecord, {});
  while (const Record* record = reader.next(log.end())) {
    if (record->blocks().empty()) continue;
    identity.database.oid = record->blocks().front().file.database;
    try {
      pages.follow(*record);
      const auto event = record->manager == ResourceManager::kHeap ? parse_heap_event(*record) : std::nullopt;
      if (event && event->has_old_tuple())
        expect(pages.old_tuple(*event).size() < kPageBytes, "a tuple is within its page");
    } catch (const Malformed& malformed) {
      throw reader.damage(record->lsn, malformed.what());
    }
  }
}

void read_wal(Bytes input) {
  const SourceIdentity identity = identity_in(input);
  PagedLog log = log_in(input, identity);

  // Setting capture up takes longer than all else, so it is spared for records that cannot even be split.
  RecordReader reader{log, identity};
  for (reader.seek(kFirstRecord, {}); reader.next(log.end()) != nullptr;) continue;

  MemoryFiles files;
  CaptureBench bench{files, identity, Source::recorded().start()};
  reader.seek(kFirstRecord, {});
  while (const Record* record = reader.next(log.end())) {
    try {
      bench.capture().take(*record, 1, reader.position());
    } catch (const Malformed& malformed) {
      throw reader.damage(record->lsn, malformed.what());
    }
  }
  bench.finish();
}

}  // namespace redogate::fuzz
