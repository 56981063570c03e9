// A record that does not fit its page is never taken for one that does.
#include "extract/sources/postgres_wal/old_rows/table_pages.h"

#include <gmock/gmock.h>

#include "tests/support/process.h"

namespace redogate::extract {
namespace {

class MadeUpPages : public testing::Test {
 protected:
  static std::string tuple_of(std::string_view values) { return std::string{"\1\0\0\0\x18\0", 6}.append(values); }

  const Record& record(ResourceManager manager, std::uint8_t info, std::string main_data, std::string data = "") {
    main_data_ = std::move(main_data);
    data_ = std::move(data);
    record_.lsn = record_.lsn + 8;
    record_.manager = manager;
    record_.info = info;
    record_.main_data = main_data_;
    record_.block_count = 1;
    record_.block_storage[0] = {0, true, (info & 0x80) != 0, {1663, 5, 20000}, 0, data_, {}};
    return record_;
  }
  void insert(char slot, std::string_view values, std::uint8_t info = 0) {
    pages_.follow(record(ResourceManager::kHeap, info, {slot, 0, 8}, tuple_of(values)));
  }
  void prune(char slot) { pages_.follow(record(ResourceManager::kHeap2, 0x10, {0, 0, 0, 0, 0, 0, 1, 0}, {slot, 0})); }
  std::string remove(char slot, char xmax = 0, Bytes image = {}) {
    record(ResourceManager::kHeap, 0x10, {xmax, 0, 0, 0, slot, 0, 0, 0});
    record_.block_storage[0].image = image;
    pages_.follow(record_);
    return std::string{pages_.old_tuple(parse_heap_event(record_).value())};
  }
  static std::string image_with(std::string_view values) {
    TablePage page;
    page.start_empty();
    page.add(1, tuple_of(values));
    return std::string{page.bytes()};
  }

 private:
  test::ScratchFolder folder_;
  ChunkStore spill_{local_file_system(), folder_.path(), "", ".spill", ChunkStore::Lifetime::kWhileReferenced};
  SourceIdentity source_{1, 15, kMiB, {5, 1663}, "app"};
  TablePages pages_{source_, {local_file_system(), spill_, {kMiB}, [] {}}, [](FileId /*file*/) { return true; }};
  Record record_;
  std::string main_data_;
  std::string data_;
};

TEST_F(MadeUpPages, ASlotIsUsedAgainOnlyAfterItIsPruned) {
  EXPECT_EQ(remove(1), "");
  insert(1, std::string(5000, 'a'), 0x80);
  EXPECT_THROW(insert(1, "b"), Malformed);
  EXPECT_THROW(insert(2, std::string(5000, 'b')), Malformed);
  EXPECT_THROW(remove(2), Malformed);
  EXPECT_EQ(remove(1), tuple_of(std::string(5000, 'a')));
  prune(1);
  EXPECT_THROW(remove(1), Malformed);
  insert(1, std::string(5000, 'c'));
  EXPECT_EQ(remove(1), tuple_of(std::string(5000, 'c')));
}

TEST_F(MadeUpPages, AnImageMustShowTheRowThatIsKnownAndTheRecordsMark) {
  insert(1, "same", 0x80);
  EXPECT_EQ(remove(1, 0, image_with("same")), tuple_of("same"));
  EXPECT_THROW(remove(1, 7, image_with("same")), Malformed);
  EXPECT_THROW(remove(1, 0, image_with("else")), Malformed);
}

}  // namespace
}  // namespace redogate::extract
