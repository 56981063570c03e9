// The copy of the catalogs, and how it follows the WAL's changes to catalog pages.
#include "extract/sources/postgres_wal/dictionary/dictionary.h"

#include <gmock/gmock.h>

#include "extract/sources/postgres_wal/dictionary/catalog_tracker.h"
#include "tests/extract/made_up_catalogs.h"
#include "tests/extract/made_up_wal.h"

namespace redogate::extract {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::vector<Bytes> column_names(const Dictionary& dictionary, Oid table) {
  std::vector<Bytes> names;
  for (const AttributeRow& column : dictionary.columns_of(table)) names.push_back(column.name);
  return names;
}

TEST(DictionaryRows, ColumnsComeInTheOrderOfTheirNumbersAndANewRowReplacesTheOld) {
  Dictionary dictionary = small_dictionary();
  for (const MadeUpRow& row : {pg_attribute(20000, 2, "b"), pg_attribute(20001, 1, "other"),
                               pg_attribute(20000, 1, "a"), pg_attribute(20000, 2, "renamed")})
    put_row(dictionary, row);
  EXPECT_THAT(column_names(dictionary, 20000), ElementsAre("a", "renamed"));
}

TEST(DictionaryRows, ItsVersionGrowsOnlyWithARealChange) {
  Dictionary dictionary = small_dictionary();
  put_row(dictionary, pg_class(20000, "t"));
  const std::uint64_t version = dictionary.version();
  put_row(dictionary, pg_class(20000, "t"));
  EXPECT_EQ(dictionary.version(), version);
  put_row(dictionary, pg_class(20000, "u"));
  EXPECT_GT(dictionary.version(), version);
}

TEST(DictionaryRows, ATableIsFoundByItsNewFileAfterARewrite) {
  Dictionary dictionary = small_dictionary();
  const MadeUpRow table = pg_class(20000, "t");
  const MadeUpRow transient = pg_class(20005, "pg_temp_20000").with("relrewrite", 20000);
  for (const MadeUpRow& row :
       {table, transient, table.with("relfilenode", 20005), transient.with("relfilenode", 20000)})
    put_row(dictionary, row);
  dictionary.remove(Catalog::kClass, transient.image());
  EXPECT_EQ(dictionary.class_in_file(file_id(0, 20005)), 20000U);
  EXPECT_EQ(dictionary.class_in_file(file_id(0, 20000)), std::nullopt);
}

TEST(DictionaryRows, ATreeHasAChildOfTwoParentsOnce) {
  Dictionary dictionary = small_dictionary();
  const auto inherits = [](Oid child, Oid parent) {
    return MadeUpRow{Catalog::kInherits, {{"inhrelid", child}, {"inhparent", parent}}};
  };
  for (const MadeUpRow& row : {inherits(2, 1), inherits(3, 1), inherits(4, 2), inherits(4, 3)})
    put_row(dictionary, row);
  EXPECT_THAT(dictionary.tree_of(1), ElementsAre(1U, 2U, 3U, 4U));
  dictionary.remove(Catalog::kInherits, inherits(2, 1).image());
  EXPECT_THAT(dictionary.tree_of(1), ElementsAre(1U, 3U, 4U));
}

TEST(DictionaryRows, CommitsFromAForkOnCanBeUndoneAlsoAfterSavingAndLoading) {
  Dictionary running = small_dictionary();
  running.begin_commit(Lsn{100});
  put_row(running, pg_class(20000, "kept"));
  put_row(running, pg_attribute(20000, 1, "a"));
  running.begin_commit(Lsn{200});
  put_row(running, pg_class(20000, "renamed"));
  put_row(running, pg_class(20001, "created"));
  running.remove(Catalog::kAttribute, pg_attribute(20000, 1, "a").image());
  ByteBuffer saved;
  running.save(saved);
  ByteReader reader{saved.view()};
  Dictionary loaded = Dictionary::load(reader);

  EXPECT_EQ(loaded.find_class(20000).value().name, "renamed");
  EXPECT_EQ(loaded.class_in_file(file_id(0, 20001)), 20001U);
  ASSERT_TRUE(loaded.undo_since(Lsn{200}));
  EXPECT_EQ(loaded.find_class(20000).value().name, "kept");
  EXPECT_EQ(loaded.class_in_file(file_id(0, 20001)), std::nullopt);
  EXPECT_THAT(column_names(loaded, 20000), ElementsAre("a"));
}

TEST(DictionaryRows, ACommitThatIsPartlyForgottenIsNotUndoneAtAll) {
  Dictionary dictionary = small_dictionary();
  dictionary.begin_commit(Lsn{100});
  for (Oid schema = 20000; schema <= 30000; ++schema) put_row(dictionary, pg_namespace(schema, "s"));
  EXPECT_FALSE(dictionary.undo_since(Lsn{100}));
  EXPECT_EQ(dictionary.schema_name(30000), "s");
  EXPECT_TRUE(dictionary.undo_since(Lsn{101}));
}

TEST(DictionaryRows, ASavedCopyThatIsCutShortIsRefused) {
  ByteBuffer saved;
  small_dictionary().save(saved);
  for (std::size_t size = 0; size < saved.size(); ++size) {
    ByteReader reader{saved.view().substr(0, size)};
    EXPECT_THROW(Dictionary::load(reader), Malformed) << size;
  }
}

// Follows page 0 of pg_namespace.
class CatalogPages : public ::testing::Test {
 protected:
  static constexpr FileLocator kFile{1663, 5, 2615};

  // The tracker learns the catalogs' layouts from pg_attribute. Only that of pg_namespace has to be true here.
  static Dictionary with_catalog_columns() {
    Dictionary dictionary = small_dictionary();
    for (const Catalog catalog : kCatalogs) {
      int number = 0;
      for (const CatalogField& field : describe(catalog).fields())
        put_row(dictionary, pg_attribute(describe(catalog).oid, ++number, std::string{field.name}, kOidType));
    }
    put_row(dictionary, pg_attribute(2615, 2, "nspname", 19).with("attlen", 64).with("attalign", "c"));
    return dictionary;
  }

  // xl_heap_header, and a byte of padding.
  static std::string header() { return packed(std::uint16_t{2}, std::uint16_t{0}, std::uint8_t{24}, '\0'); }
  static std::string tuple(Oid oid, std::string name) {
    name.resize(64);
    return header() + packed(oid) + name;
  }

  // A record of any kind that brings the page's image, with one tuple in slot 1.
  void show_page_with(const std::string& logged_tuple) {
    const std::string stored = std::string(kUnloggedTupleBytes, '\0') + logged_tuple;
    std::string page(kPageBytes, '\0');
    store(page.data() + 12, std::uint16_t{28});                                                 // pd_lower
    store(page.data() + 24, static_cast<std::uint32_t>(stored.size() << 17 | 1 << 15 | 8000));  // ItemIdData
    page.replace(8000, stored.size(), stored);
    Record record;
    record.lsn = Lsn{100};
    record.block_count = 1;
    record.block_storage[0] = block_with({});
    record.block_storage[0].image = page;
    tracker_.take_images(record);
  }

  // What the tracker reports: "put 20000 sales".
  std::string follow(HeapEvent event, Bytes data = {}) {
    const BlockReference block = block_with(data);
    event.block = event.old_block = &block;
    std::string reported;
    tracker_.follow(Catalog::kNamespace, event, Lsn{200}, Xid{700}, [&](const CatalogChange& change) {
      const NamedRow row{change.row};
      reported += (change.removed ? "remove " : "put ") + std::to_string(row.oid) + ' ' + std::string{row.name};
    });
    return reported;
  }
  std::string follow_delete(std::uint16_t slot) { return follow({.operation = HeapOperation::kDelete, .slot = slot}); }

  Dictionary dictionary_ = with_catalog_columns();
  CatalogTracker tracker_{dictionary_, dictionary_.server(), {5, 1663}, {{file_id(0, 2615), Catalog::kNamespace}}, {},
                          false};

 private:
  static BlockReference block_with(Bytes data) {
    BlockReference block;
    block.main_fork = true;
    block.file = kFile;
    block.data = data;
    return block;
  }
};

TEST_F(CatalogPages, ADeleteNamesOnlyASlotAndIsReportedWithItsRow) {
  show_page_with(tuple(20000, "sales"));
  EXPECT_EQ(follow({.operation = HeapOperation::kInsert, .slot = 2}, tuple(20001, "stock")), "put 20001 stock");
  EXPECT_EQ(follow_delete(1), "remove 20000 sales");
  EXPECT_EQ(follow_delete(2), "remove 20001 stock");
}

TEST_F(CatalogPages, AnUpdateGetsBackTheBytesThatItSharesWithTheOldTuple) {
  show_page_with(tuple(20000, "old_sales"));
  const HeapEvent update{
      .operation = HeapOperation::kUpdate, .slot = 2, .old_slot = 1, .borrows_prefix = true, .borrows_suffix = true};
  EXPECT_EQ(follow(update, packed(std::uint16_t{4}, std::uint16_t{61}) + header() + "new"), "put 20000 new_sales");
}

TEST_F(CatalogPages, AChangeToWhatTheLogHasNotShownIsRefused) {
  EXPECT_THROW(follow_delete(1), Malformed);
  show_page_with(tuple(20000, "sales"));
  EXPECT_THROW(follow_delete(2), Malformed);
}

TEST_F(CatalogPages, AnOlderPageIsKeptOnlyWithinTheBudgetAndCanBeRestored) {
  show_page_with(tuple(20000, "sales"));
  tracker_.trim_pages({Lsn{100}, {}, 0});
  tracker_.trim_pages({Lsn{101}, {}, kPageBytes});
  const std::vector<Blob> saved = tracker_.pages().save();
  ASSERT_EQ(saved.size(), 1U);
  tracker_.trim_pages({Lsn{101}, {}, 0});
  EXPECT_THAT(tracker_.pages().save(), IsEmpty());
  tracker_.pages().restore(saved.front());
  EXPECT_EQ(follow_delete(1), "remove 20000 sales");
}

TEST_F(CatalogPages, GoingBackGivesAPageAsItWasOrNotAtAll) {
  show_page_with(tuple(20000, "sales"));
  const PageId page{file_id(0, 2615), 0};
  tracker_.pages().expect_change(page, Lsn{150}, Lsn{200});
  tracker_.pages().store(page, 1, "first", Lsn{200});
  tracker_.pages().store(page, 1, "second", Lsn{300});
  const auto as_of = [&](std::uint64_t lsn) {
    PageCache cache;
    for (const Blob& saved : tracker_.pages().save()) cache.restore(saved);
    cache.go_back_to(Lsn{lsn});
    return cache.has({page, 1}) ? std::string{cache.tuple(page, 1)} : "unknown";
  };
  EXPECT_EQ(as_of(100), "unknown");
  EXPECT_EQ(as_of(200), tuple(20000, "sales"));
  EXPECT_EQ(as_of(250), "unknown");
  EXPECT_EQ(as_of(301), "second");
}

TEST_F(CatalogPages, ADroppedFileIsACatalogsOnlyUpToItsDrop) {
  tracker_.file_dropped(kFile, Lsn{300});
  EXPECT_EQ(tracker_.catalog_in(file_id(0, 2615), Lsn{299}), Catalog::kNamespace);
  EXPECT_EQ(tracker_.catalog_in(file_id(0, 2615), Lsn{301}), std::nullopt);
}

}  // namespace
}  // namespace redogate::extract
