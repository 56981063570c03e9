#include <gtest/gtest.h>

#include "common/trail/reader.h"
#include "common/trail/writer.h"
#include "tests/support/target_bench.h"

namespace redogate::test {
namespace {

using Event = trail::Reader::Event;
using Numbers = std::vector<std::uint64_t>;

// Transaction n has n rows. Blocks and files are tiny, so that transactions span both.
class Trail : public testing::Test {
 protected:
  trail::Writer writer() { return {files, path, start, {.file_bytes = 700, .block_bytes = 150}}; }

  void write_rows(trail::Writer& to, std::uint64_t number) {
    to.begin({{1, {number * 100}}, number});
    for (std::uint64_t row = 0; row < number; ++row) {
      to.append(
          {Operation::kInsert, table.get(), {}, make_image(*table, {std::to_string(row), "some text to fill blocks"})},
          table);
    }
  }

  void write_up_to(std::uint64_t last) {
    trail::Writer to = writer();
    for (std::uint64_t number = to.flush().last_commit.lsn.value / 100 + 1; number <= last; ++number) {
      write_rows(to, number);
      to.commit();
    }
    to.flush();
  }

  Numbers read(trail::Reader& reader) {
    Numbers whole;
    for (Event event = reader.next(); event != Event::kDry; event = reader.next()) {
      rows_ = event == Event::kBegin ? 0 : rows_ + (event == Event::kChange ? 1 : 0);
      if (event == Event::kChange) {
        EXPECT_EQ(*reader.table(), *table);
      } else if (event == Event::kCommit) {
        EXPECT_EQ(rows_, whole.emplace_back(reader.transaction().xid));
      }
    }
    return whole;
  }

  Numbers read_after(std::uint64_t number) {
    trail::Reader reader{files, path, number == 0 ? Csn{} : Csn{1, {number * 100}}};
    return read(reader);
  }

  std::string error_after(std::uint64_t number) {
    try {
      read_after(number);
      return "";
    } catch (const Error& error) {
      return error.what();
    }
  }

  FileSystem& files = local_file_system();
  ScratchFolder folder;
  Path path = folder / "aa";
  trail::Mark start = trail::create(files, path, {1, 2, "app"});
  TablePointer table = make_table("t", "It", {"id", "v"});

 private:
  std::uint64_t rows_ = 0;
};

TEST_F(Trail, IsReadFromAnyTransactionOn) {
  write_up_to(12);
  ASSERT_GT(trail::list_files(files, path).size(), 4);
  Numbers expected{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  for (std::uint64_t after = 0; after < 12; ++after, expected.erase(expected.begin()))
    EXPECT_EQ(read_after(after), expected);
}

TEST_F(Trail, GoesOnWholeAfterATearAtAnyByte) {
  write_up_to(3);
  const Path file = trail::file_path(path, 0);
  const std::string whole = read_file(file);
  ASSERT_EQ(trail::list_files(files, path).size(), 1);
  for (std::size_t size = start.end.offset; size < whole.size(); ++size) {
    write_file(file, whole.substr(0, size));
    trail::Reader reader{files, path, Csn{}};
    Numbers seen = read(reader);
    write_up_to(3);
    std::ranges::copy(read(reader), std::back_inserter(seen));
    ASSERT_EQ(seen, (Numbers{1, 2, 3})) << "torn at " << size;
    for (const std::uint32_t sequence : trail::list_files(files, path)) files.remove(trail::file_path(path, sequence));
  }
}

TEST_F(Trail, AnyFlippedBitIsDamageThatNamesTheFile) {
  write_up_to(8);
  const Path file = trail::file_path(path, 1);
  for (std::uint64_t offset = 0; offset < std::filesystem::file_size(file); ++offset) {
    flip_bit(file, offset);
    ASSERT_TRUE(has(error_after(0), "aa000000001")) << "at " << offset;
    flip_bit(file, offset);
  }
  EXPECT_EQ(read_after(0).size(), 8);
}

TEST_F(Trail, AReaderSurvivesTheWriterCuttingBackOverSeveralFiles) {
  write_up_to(2);
  trail::Reader reader{files, path, Csn{}};
  {
    trail::Writer killed = writer();
    write_rows(killed, 50);
  }
  EXPECT_EQ(read(reader), (Numbers{1, 2}));
  EXPECT_TRUE(reader.tail_unfinished());
  write_up_to(4);
  EXPECT_EQ(reader.next(), Event::kCutBack);
  EXPECT_EQ(read(reader), (Numbers{3, 4}));
}

TEST_F(Trail, AMissingFileIsNamedOnlyWhileItIsNeeded) {
  write_up_to(12);
  files.remove(trail::file_path(path, 1));
  EXPECT_TRUE(has(error_after(0), "aa000000001 is missing"));
  files.remove(trail::file_path(path, 0));
  EXPECT_TRUE(has(error_after(1), "is missing"));
  EXPECT_EQ(read_after(11), Numbers{12});
}

TEST_F(Trail, AFileBegunOnRequestOutlastsARestart) {
  write_up_to(1);
  EXPECT_EQ(writer().begin_next_file().end.sequence, 1);
  write_up_to(2);
  files.remove(trail::file_path(path, 0));
  EXPECT_EQ(read_after(1), Numbers{2});
}

TEST_F(Trail, HeartbeatsStandBetweenTransactionsAndOutlastACut) {
  const auto beat = [](int second) {
    const Timestamp time = kPostgresEpoch + std::chrono::seconds{second};
    return Heartbeat{time, {}, {{"ext", time}}};
  };
  write_up_to(2);
  {
    trail::Writer killed = writer();
    for (int second = 1; second <= 30; ++second) killed.write_heartbeat(beat(second));
    write_rows(killed, 50);
    killed.write_heartbeat(beat(99));
  }
  EXPECT_GT(writer().bytes_cut_back(), 0);
  EXPECT_EQ(trail::find_last_heartbeat(files, path).value().complete_until, beat(30).complete_until);
  trail::Reader reader{files, path, Csn{}};
  EXPECT_EQ(read(reader), (Numbers{1, 2}));
  EXPECT_EQ(reader.heartbeats_passed(), 30);
  EXPECT_GT(reader.heartbeat_position().sequence, 1);

  writer().write_heartbeat(beat(31));
  EXPECT_FALSE(reader.tail_unfinished());
  write_up_to(3);
  EXPECT_EQ(read(reader), Numbers{3});
  EXPECT_EQ(reader.heartbeat().value().complete_until, beat(31).complete_until);
}

TEST_F(Trail, AWritersClockThatIsAheadHidesNeitherSilenceNorABacklog) {
  const Timestamp ahead = wall_clock() + 1h;
  writer().write_heartbeat({ahead, {}, {{"ext", ahead}}});
  trail::Reader reader{files, path, Csn{}};
  read(reader);
  const Timestamp later = wall_clock() + 10s;
  EXPECT_GE(lag_of_reader(reader.heartbeat(), std::nullopt, later), 10s);
  EXPECT_GE(lag_of_reader(reader.heartbeat(), ahead, later), 10s);
  EXPECT_LT(lag_of_reader(reader.heartbeat(), ahead, later), 10min);
}

TEST_F(Trail, WithNoHeartbeatsOnlyWhatWaitsIsLag) {
  const Timestamp now = wall_clock();
  EXPECT_EQ(lag_of_reader(std::nullopt, std::nullopt, now), 0s);
  EXPECT_EQ(lag_of_reader(std::nullopt, now - 5s, now), 5s);
}

}  // namespace
}  // namespace redogate::test
