// From pages to records, and from records to events, on WAL that the test writes.
#include "extract/sources/postgres_wal/wal/record_reader.h"

#include <gmock/gmock.h>

#include "extract/sources/postgres_wal/wal/control_event.h"
#include "extract/sources/postgres_wal/wal/heap_event.h"
#include "tests/extract/made_up_wal.h"

namespace redogate::extract {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr FileLocator kRowsFile{1663, 5, 16400};

class RecordReading : public ::testing::Test {
 protected:
  RecordReading() { reader_.seek(MadeUpWal::kStart, {}); }

  Lsn append(std::string text) { return wal_.append({.main_data = std::move(text)}); }

  std::vector<std::string> read_up_to(Lsn durable_end) {
    std::vector<std::string> texts;
    while (const Record* record = reader_.next(durable_end)) texts.emplace_back(record->main_data);
    return texts;
  }

  // The reader must stop with this code and name this segment, and do so again when it is asked again.
  void expect_stop(Code code, std::string_view segment = "000000010000000000000001") {
    for (int attempt = 0; attempt < 2; ++attempt) {
      try {
        read_up_to(wal_.end());
        ADD_FAILURE() << "the reader went on to " << to_string(reader_.position());
      } catch (const Error& error) {
        EXPECT_EQ(error.code(), code) << error.what();
        EXPECT_THAT(error.what(), HasSubstr(std::string{segment}));
      }
    }
  }

  const Record& round_trip(const MadeUpRecord& written) {
    wal_.append(written);
    const Record* record = reader_.next(wal_.end());
    if (record == nullptr) throw std::logic_error{"the record was not read"};
    return *record;
  }
  ControlEvent control_event(const MadeUpRecord& written, int major = 15) {
    return parse_control_event(round_trip(written), *find_wal_version(major));
  }

  MadeUpWal wal_;
  RecordReader reader_{wal_, wal_.identity};
};

TEST_F(RecordReading, SplitsARecordIntoItsBlocksAndMainData) {
  const Record& record =
      round_trip({ResourceManager::kHeap, 0x20, 700, {{kRowsFile, 9, "new"}, {kRowsFile, 4, "old"}}, "main"});
  EXPECT_EQ(record.lsn, MadeUpWal::kStart + 40);
  EXPECT_EQ(record.xid, Xid{700});
  EXPECT_EQ(record.manager, ResourceManager::kHeap);
  EXPECT_EQ(record.info, 0x20);
  EXPECT_EQ(record.main_data, "main");
  ASSERT_EQ(record.blocks().size(), 2U);
  EXPECT_EQ(record.blocks()[0].data, "new");
  EXPECT_EQ(record.blocks()[1].data, "old");
  EXPECT_EQ(record.blocks()[1].number, 4U);
  EXPECT_EQ(record.blocks()[1].file.filenode, 16400U);
  EXPECT_EQ(reader_.position(), wal_.end());
}

TEST_F(RecordReading, JoinsARecordAcrossPagesAndSegments) {
  std::string text;
  for (int number = 0; text.size() < MadeUpWal::kSegmentBytes + kPageBytes; ++number) text += std::to_string(number);
  append(text);
  append("after");
  EXPECT_TRUE(read_up_to(wal_.end()) == (std::vector<std::string>{text, "after"}));
}

TEST_F(RecordReading, JoinsAHeaderThatAPageBreakSplitsAtAnyPlace) {
  for (std::size_t size = kPageBytes - 120; size < kPageBytes - 40; ++size) {
    MadeUpWal wal;
    wal.append({.main_data = std::string(size, 'x')});
    const Lsn second = wal.append({.xid = 8, .main_data = "second"});
    RecordReader reader{wal, wal.identity};
    reader.seek(MadeUpWal::kStart, {});
    ASSERT_NE(reader.next(wal.end()), nullptr);
    const Record* record = reader.next(wal.end());
    ASSERT_NE(record, nullptr) << size;
    EXPECT_EQ(record->lsn, second) << size;
    EXPECT_EQ(record->main_data, "second") << size;
  }
}

TEST_F(RecordReading, GivesEachRecordOnceAsTheDurableEndAdvancesAndNeverReadsBeyondIt) {
  const std::vector<std::string> written{"first", std::string(2 * kPageBytes, 'x'), "last"};
  for (const std::string& text : written) append(text);
  std::vector<std::string> read;
  for (Lsn end = MadeUpWal::kStart; end <= wal_.end(); end = end + 1) {
    for (std::string& text : read_up_to(end)) read.push_back(std::move(text));
    ASSERT_LE(wal_.read_up_to, end);
  }
  EXPECT_EQ(read, written);
}

TEST_F(RecordReading, ResumesInTheMiddleOfAPage) {
  const Lsn first = append(std::string(kPageBytes, 'x'));
  const Lsn second = append("second");
  append("third");
  reader_.seek(second, first);
  EXPECT_THAT(read_up_to(wal_.end()), ElementsAre("second", "third"));
}

TEST_F(RecordReading, PassesOverTheRestOfASwitchedSegment) {
  wal_.append({.manager = ResourceManager::kXlog, .info = 0x40});  // XLOG_SWITCH
  wal_.bytes.resize(MadeUpWal::kSegmentBytes, '?');
  append("next");
  EXPECT_THAT(read_up_to(wal_.end()), ElementsAre("", "next"));
}

TEST_F(RecordReading, DropsARecordThatACrashOfTheServerCutOff) {
  append("before");
  wal_.append_cut_off({.main_data = std::string(2 * kPageBytes, 'x')});
  append("after");
  EXPECT_THAT(read_up_to(wal_.end()), ElementsAre("before", "after"));
}

TEST_F(RecordReading, StopsBeforeARecordWithAChangedByte) {
  append("good");
  const Lsn bad = append("damaged");
  append("good again");
  wal_.at(bad + 30) ^= 1;
  expect_stop(Code::kWalDamaged);
  EXPECT_EQ(reader_.position(), bad);
}

TEST_F(RecordReading, StopsWhereARecordIsMissing) {
  const Lsn first = append("first");
  wal_.previous = first + 8;
  const Lsn gap = append("third");
  expect_stop(Code::kWalDamaged);
  EXPECT_EQ(reader_.position(), gap);
}

TEST_F(RecordReading, TakesZerosBelowTheDurableEndForDamage) {
  append("first");
  wal_.bytes.append(64, '\0');
  expect_stop(Code::kWalDamaged);
}

TEST_F(RecordReading, StopsAtAStalePageOfARecycledSegment) {
  append(std::string(kPageBytes, 'x'));
  store(&wal_.at(MadeUpWal::kStart + kPageBytes + 8), std::uint64_t{kPageBytes});  // xlp_pageaddr
  expect_stop(Code::kWalDamaged);
}

TEST_F(RecordReading, StopsAtASegmentOfAnotherCluster) {
  append(std::string(MadeUpWal::kSegmentBytes, 'x'));
  store(&wal_.at(MadeUpWal::kStart + MadeUpWal::kSegmentBytes + 24), std::uint64_t{78});  // xlp_sysid
  expect_stop(Code::kOtherCluster, "000000010000000000000002");
}

TEST_F(RecordReading, FetchesBytesThatFailACheckOnceMore) {
  append("first");
  const Lsn second = append("second");
  wal_.replacement = wal_.bytes;
  wal_.at(second + 30) ^= 1;
  EXPECT_THAT(read_up_to(wal_.end()), ElementsAre("first", "second"));
  EXPECT_THAT(read_up_to(wal_.end()), IsEmpty());
}

TEST_F(RecordReading, PutsTheHoleBackIntoAPageImage) {
  BlockReference block;
  block.image = "headtail";
  block.hole_offset = 4;
  block.hole_bytes = kPageBytes - 8;
  std::array<char, kPageBytes> page;
  page.fill('?');
  restore_image(block, *find_wal_version(15), page);
  EXPECT_EQ(std::string(page.data(), page.size()), "head" + std::string(kPageBytes - 8, '\0') + "tail");
  block.hole_offset = 9;
  EXPECT_THROW(restore_image(block, *find_wal_version(15), page), Malformed);
}

TEST_F(RecordReading, AnUpdateHasBothSlotsAndTheOldKey) {
  constexpr std::uint8_t kFlags = 0x18;  // XLH_UPDATE_CONTAINS_NEW_TUPLE and XLH_UPDATE_CONTAINS_OLD_KEY
  const std::string update = packed(700U, std::uint16_t{3}, '\0', kFlags, 0U, std::uint16_t{12});
  const HeapEvent event =
      parse_heap_event(
          round_trip({ResourceManager::kHeap, 0x20, 700, {{kRowsFile, 9, "new"}, {kRowsFile, 4}}, update + "key"}))
          .value();
  EXPECT_EQ(event.operation, HeapOperation::kUpdate);
  EXPECT_EQ(event.old_block->number, 4U);
  EXPECT_EQ(event.old_slot, 3);
  EXPECT_EQ(event.block->number, 9U);
  EXPECT_EQ(event.slot, 12);
  EXPECT_EQ(event.old_tuple, "key");
  EXPECT_TRUE(event.logical);
  EXPECT_FALSE(event.old_is_whole);
}

TEST_F(RecordReading, TheDeleteThatTakesBackAnUpsertIsNoChange) {
  const auto deletion = [&](std::uint8_t flags) {
    const std::string data = packed(700U, std::uint16_t{6}, '\0', flags) + "row";
    return parse_heap_event(round_trip({ResourceManager::kHeap, 0x10, 700, {{kRowsFile}}, data})).value();
  };
  const HeapEvent whole = deletion(0x02);  // XLH_DELETE_CONTAINS_OLD_TUPLE
  EXPECT_EQ(whole.slot, 6);
  EXPECT_EQ(whole.old_tuple, "row");
  EXPECT_TRUE(whole.old_is_whole);
  EXPECT_TRUE(whole.logical);
  EXPECT_FALSE(deletion(0x08).logical);  // XLH_DELETE_IS_SUPER
}

TEST_F(RecordReading, ATruncateListsItsTables) {
  const TruncateEvent event =
      parse_truncate_event(round_trip({ResourceManager::kHeap, 0x30, 700, {}, packed(5U, 2U, 0U, 16400U, 16500U)}))
          .value();
  EXPECT_EQ(event.database, 5U);
  EXPECT_EQ(event.tables, packed(16400U, 16500U));
}

TEST_F(RecordReading, ACommitPreparedIsReadWithAllItsPartsInEachVersionsLayout) {
  for (const auto& [major, statistic_bytes] : {std::pair{15, 12U}, std::pair{18, 16U}}) {
    std::string data = packed(std::int64_t{1'000'000}, 0x1BFU, 5U, 1663U);  // The time, xinfo, the database.
    data += packed(2U, 701U, 702U) + packed(1U, 1663U, 5U, 16400U);         // Subtransactions, a dropped file.
    data += packed(1U) + std::string(statistic_bytes, 's') + packed(1U) + std::string(16, 'i');
    data += packed(700U) + "name" + packed('\0', std::uint64_t{0xABC}, std::int64_t{0});  // The xid, the origin.
    const auto end = std::get<TransactionEnd>(control_event({ResourceManager::kTransaction, 0xB0, 0, {}, data}, major));
    EXPECT_TRUE(end.committed);
    EXPECT_EQ(end.xid, Xid{700});
    EXPECT_EQ(end.time, kPostgresEpoch + std::chrono::seconds{1});
    EXPECT_EQ(end.database, 5U);
    ASSERT_EQ(end.subtransaction_count(), 2U);
    EXPECT_EQ(end.subtransaction(1), Xid{702});
    ASSERT_EQ(end.dropped_file_count(), 1U);
    EXPECT_EQ(end.dropped_file(0).filenode, 16400U);
    EXPECT_EQ(end.origin_position, Lsn{0xABC});
  }
}

TEST_F(RecordReading, ACheckpointGivesItsRedoPointUnlessFullPageWritesAreOff) {
  const auto checkpoint = [&](std::uint64_t full_page_writes) {
    return control_event(
        {ResourceManager::kXlog, 0x10, 0, {}, packed(std::uint64_t{0x5000}, 1U, 1U, full_page_writes, 731U)});
  };
  EXPECT_EQ(std::get<ServerCheckpoint>(checkpoint(1)).redo, Lsn{0x5000});
  EXPECT_EQ(std::get<ServerCheckpoint>(checkpoint(1)).next_xid, Xid{731});
  EXPECT_EQ(std::get<SettingLowered>(checkpoint(0)).name, "full_page_writes");
}

}  // namespace
}  // namespace redogate::extract
