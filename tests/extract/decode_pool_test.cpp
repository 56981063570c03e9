// However many threads decode, the sink gets what one would have given it.
#include "extract/sources/postgres_wal/capture/decode_pool.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "tests/extract/made_up_catalogs.h"

namespace redogate::extract {
namespace {

class ListingSink final : public ChangeSink {
 public:
  void begin(const Transaction& transaction) override {
    transaction_ = &transaction;
    list += fmt::format("{}:", transaction.xid);
  }
  void append(const Change& change, const TablePointer& /*owner*/) override {
    const auto id = swap_bytes(load<std::uint32_t>(ImageReader{change.new_image}.next().bytes.data()));
    if (id == refused_row) throw Error{Code::kFileAccess, "the sink has failed", ""};
    list += fmt::format(" {}", id);
  }
  void append(const ObjectChange& change) override {
    list += fmt::format(" s{}", std::get<SequenceValue>(change).value);
  }
  void commit() override { list += fmt::format(" /{}\n", transaction_->xid); }

  std::string list;
  std::uint32_t refused_row = 0;

 private:
  const Transaction* transaction_ = nullptr;
};

class DecodingThreads : public testing::Test {
 protected:
  static constexpr Oid kTable = 20000;
  enum class Trouble { kNone, kBadRow, kFailingSink };

  void SetUp() override {
    put_row(dictionary_, pg_class(kTable, "numbers"));
    put_row(dictionary_, pg_attribute(kTable, 1, "id"));
    ASSERT_TRUE(relations_.in_file(file_id(0, kTable))->needs_no_dictionary);
  }

  static std::string tuple_of(std::uint32_t id, std::uint16_t columns) {
    ByteBuffer tuple;
    tuple.put(columns);
    tuple.put(std::uint16_t{0});
    tuple.put(std::uint16_t{24});  // Where the values begin, and padding.
    tuple.put(id);
    return std::string{tuple.view()};
  }

  // Returns the error. The sink must have all up to the row with the trouble, and nothing else.
  std::string play(unsigned seed, Trouble trouble) {
    std::mt19937 dice{seed};
    const auto troubled_row = trouble == Trouble::kNone ? 0 : static_cast<std::uint32_t>(1 + dice() % 3000);
    ListingSink sink;
    sink.refused_row = trouble == Trouble::kFailingSink ? troubled_row : 0;
    Statistics statistics;
    TransactionOutput output{sink, statistics};
    DecodePool pool{local_file_system(), relations_, output, {seed % 5, 16 * kKiB, 1 + dice() % 1000, dice() % 2000}};
    std::string expected;
    std::string error;
    try {
      for (std::uint32_t xid = 1, row = 1; row <= 4000; ++xid) {
        ChangeQueue queue;
        std::string listed = fmt::format("{}:", xid);
        for (auto left = 1 + dice() % (dice() % 20 == 0 ? 300 : 4); left > 0; --left, ++row) {
          if (row == troubled_row) expected += listed + '!';
          const std::string tuple = tuple_of(row, row == troubled_row && trouble == Trouble::kBadRow ? 2 : 1);
          queue.append(Entry{EntryKind::kInsert, file_id(0, kTable), tuple});
          listed += fmt::format(" {}", row);
        }
        std::vector<SequenceValue> sequences(dice() % 10 == 0 ? 1 : 0);
        for (SequenceValue& sequence : sequences) listed += fmt::format(" s{}", sequence.value = xid);
        expected += fmt::format("{} /{}\n", listed, xid);
        pool.add({.csn = {1, Lsn{xid}}, .xid = xid}, queue, std::move(sequences));
        if (dice() % 100 == 0) pool.drain();
      }
      pool.drain();
    } catch (const Error& failure) {
      error = failure.what();
      EXPECT_THROW(pool.drain(), Error);
    }
    expected = expected.substr(0, expected.find('!'));
    // A transaction begins with its first row.
    if (trouble == Trouble::kBadRow && expected.ends_with(':')) expected.erase(expected.rfind('\n') + 1);
    EXPECT_EQ(sink.list, expected) << "seed " << seed;
    return error;
  }

 private:
  Dictionary dictionary_ = small_dictionary();
  TableSelection selection_{.included = {TableRule{.pattern = {NamePattern{"public"}, NamePattern{"*"}}}},
                            .excluded = {}};
  Relations relations_{dictionary_, selection_};
};

TEST_F(DecodingThreads, KeepTheOrderOfCommits) {
  for (unsigned seed = 1; seed <= 30; ++seed) EXPECT_EQ(play(seed, Trouble::kNone), "");
}

TEST_F(DecodingThreads, WriteAllBeforeARowThatCannotBeDecoded) {
  for (unsigned seed = 31; seed <= 60; ++seed)
    EXPECT_THAT(play(seed, Trouble::kBadRow), testing::HasSubstr("cannot decode a row of public.numbers"));
}

TEST_F(DecodingThreads, WriteNothingTwiceToASinkThatHasFailed) {
  for (unsigned seed = 61; seed <= 90; ++seed)
    EXPECT_THAT(play(seed, Trouble::kFailingSink), testing::HasSubstr("the sink has failed"));
}

}  // namespace
}  // namespace redogate::extract
