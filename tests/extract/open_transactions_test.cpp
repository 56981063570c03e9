// Open transactions against a plain model of them, through spills, savepoints and BR checkpoints.
#include <gtest/gtest.h>

#include <random>

#include "extract/sources/postgres_wal/recovery/rewind.h"
#include "extract/transactions/bounded_recovery.h"
#include "tests/support/process.h"

namespace redogate::test {
namespace {

using namespace extract;

constexpr std::uint64_t kBudget = 600 * kKiB;

std::vector<std::string> entries_of(const ChangeQueue& queue) {
  std::vector<std::string> found;
  queue.read(local_file_system(), [&](Bytes entries) {
    for (ByteReader reader{entries}; !reader.done();) found.emplace_back(read_entry(reader).data);
  });
  return found;
}

std::uint64_t bytes_in(const Path& folder) {
  std::uint64_t bytes = 0;
  for (const auto& entry : std::filesystem::directory_iterator{folder}) bytes += entry.file_size();
  return bytes;
}

class OpenTransactionsTest : public testing::Test {
 protected:
  BrSummary save() {
    BrSnapshot snapshot{{to_blob(Progress{}), to_blob(Dictionary{*find_wal_version(15), "UTF8"}), {}}};
    for (OpenTransaction* transaction : open->oldest_first())
      snapshot.transactions.push_back({*transaction, transaction->queue.share()});
    return saved->save(std::move(snapshot));
  }

  void restart() {
    open.emplace(spill, CacheLimits{kBudget});
    saved.emplace(local_file_system(), folder / "BR", 1, wal_br_format());
    CaptureStart start = load_capture(*saved).value();
    for (RestoredTransaction& restored : start.transactions)
      open->restore(std::move(restored.facts), std::move(restored.queue));
  }

  ScratchFolder folder;
  ChunkStore spill{local_file_system(), folder / "spill", "", ".spill", ChunkStore::Lifetime::kWhileReferenced};
  std::optional<OpenTransactions> open{std::in_place, spill, CacheLimits{kBudget}};
  std::optional<BoundedRecovery> saved{std::in_place, local_file_system(), folder / "BR", 1, wal_br_format()};
};

TEST_F(OpenTransactionsTest, HoldWhatAModelDoesWithinTheirBudget) {
  struct Model {
    std::vector<std::string> entries;
    std::vector<std::pair<Xid, std::size_t>> savepoints;
  };
  std::map<Xid, Model> models;
  std::mt19937 dice{7};
  std::uint32_t last_xid = 100;
  std::uint64_t spills = 0;
  for (std::uint64_t step = 1; step <= 20'000; ++step) {
    if (models.size() < 6) models[open->begin(Xid{++last_xid}, {step}, {}).xid];
    const auto chosen = std::next(models.begin(), static_cast<std::ptrdiff_t>(dice() % models.size()));
    auto& [xid, model] = *chosen;
    OpenTransaction& transaction = *open->find(xid);
    const auto roll = dice() % 1000;
    if (roll < 900) {
      const std::string& data =
          model.entries.emplace_back(std::to_string(step) + std::string(dice() % (roll == 0 ? 700'000 : 4000), 'x'));
      open->append(transaction, Entry{.data = data});
      ASSERT_LE(open->statistics().memory_bytes, kBudget);
    } else if (roll < 970) {
      open->link(transaction, model.savepoints.emplace_back(Xid{++last_xid}, model.entries.size()).first);
    } else if (roll < 990 && !model.savepoints.empty()) {
      const std::size_t kept = model.savepoints.size() - 1 - dice() % std::min<std::size_t>(model.savepoints.size(), 3);
      open->abort(model.savepoints[kept].first);
      model.entries.resize(model.savepoints[kept].second);
      model.savepoints.resize(kept);
    } else if (roll < 995) {
      ASSERT_TRUE(entries_of(transaction.queue) == model.entries) << "at step " << step;
      open->remove(transaction);
      models.erase(chosen);
    } else {
      save();
      spills += open->statistics().spills;
      if (roll == 999) restart();
    }
  }
  EXPECT_GT(spills, 10);
  for (OpenTransaction* transaction : open->oldest_first()) open->remove(*transaction);
  EXPECT_EQ(save().transactions, 0);
  EXPECT_EQ(bytes_in(folder / "spill"), 0);
  EXPECT_LT(bytes_in(folder / "BR"), kKiB);
}

TEST_F(OpenTransactionsTest, ABrCheckpointWritesOnlyWhatIsNew) {
  OpenTransaction& transaction = open->begin(Xid{100}, {}, {});
  const std::string row(1000, 'x');
  for (int count = 0; count < 5000; ++count) open->append(transaction, Entry{.data = row});
  save();
  std::uint64_t copied = 0;
  for (const auto& entry : std::filesystem::directory_iterator{folder / "BR"})
    copied += entry.hard_link_count() == 1 ? entry.file_size() : 0;
  EXPECT_LE(copied, kBudget);

  const std::uint64_t before = bytes_in(folder / "BR");
  const auto names = local_file_system().list(folder / "BR");
  open->append(transaction, Entry{.data = row});
  save();
  EXPECT_LT(bytes_in(folder / "BR") - before, 2 * row.size());
  EXPECT_EQ(local_file_system().list(folder / "BR"), names);
}

TEST_F(OpenTransactionsTest, AFullDiskLeavesTheBrCheckpointBeforeWhetherOrNotItWasLoaded) {
  const std::string row(1000, 'x');
  open->append(open->begin(Xid{100}, {}, {}), Entry{.data = row});
  save();
  std::filesystem::create_symlink("/dev/full", folder / "BR/0000000000000001.manifest.new");
  const auto names = local_file_system().list(folder / "BR");
  for (const bool is_loaded : {true, false}) {
    if (!is_loaded) saved.emplace(local_file_system(), folder / "BR", 1, wal_br_format());
    open->append(*open->find(Xid{100}), Entry{.data = row});
    EXPECT_THROW(save(), Error);
    EXPECT_EQ(local_file_system().list(folder / "BR"), names);
    restart();
    EXPECT_TRUE(entries_of(open->find(Xid{100})->queue) == std::vector{row});
  }
}

TEST_F(OpenTransactionsTest, AUselessBrCheckpointGivesWayOnAFullDisk) {
  save();
  std::filesystem::create_symlink("/dev/full", folder / "BR/0000000000000001.manifest.new");
  saved.emplace(local_file_system(), folder / "BR", 1, wal_br_format());
  saved->mark_as_useless();
  EXPECT_THROW(save(), Error);
  EXPECT_EQ(local_file_system().list(folder / "BR"), std::vector<std::string>{"0000000000000001.manifest.new"});
}

TEST_F(OpenTransactionsTest, AFailoverRemovesABrCheckpointThatIsDamagedAndNotOneThatFailsToOpen) {
  save();
  const Path manifest = folder / "BR/0000000000000001.manifest";
  std::filesystem::rename(manifest, folder / "aside");
  std::filesystem::create_symlink(manifest, manifest);
  const auto names = local_file_system().list(folder / "BR");
  EXPECT_THROW(rewind_bounded_recovery(*saved, {}, ""), Error);
  EXPECT_EQ(local_file_system().list(folder / "BR"), names);

  std::filesystem::rename(folder / "aside", manifest);
  flip_bit(manifest, 30);
  rewind_bounded_recovery(*saved, {}, "");
  EXPECT_TRUE(local_file_system().list(folder / "BR").empty());
}

TEST_F(OpenTransactionsTest, ARollbackGivesItsSpillRoomBack) {
  OpenTransaction& transaction = open->begin(Xid{100}, {}, {});
  const std::string row(kMiB, 'x');
  open->append(transaction, Entry{.data = row});
  open->link(transaction, Xid{101});
  for (int count = 0; count < 5; ++count) open->append(transaction, Entry{.data = row});
  open->abort(Xid{101});
  EXPECT_LT(bytes_in(folder / "spill"), 2 * kMiB);
  EXPECT_TRUE(entries_of(transaction.queue) == std::vector{row});
}

TEST_F(OpenTransactionsTest, DamageToASpillFileIsNamed) {
  OpenTransaction& transaction = open->begin(Xid{100}, {}, {});
  open->append(transaction, Entry{.data = std::string(kMiB, 'x')});
  const Path file = spill.list_files().at(0);
  flip_bit(file, 5000);
  try {
    entries_of(transaction.queue);
    FAIL() << "the damage went unnoticed";
  } catch (const Error& error) {
    EXPECT_TRUE(has(error.what(), file.string()));
  }
}

TEST_F(OpenTransactionsTest, GetWhatTheSourceLeavesOfTheBudgetAndAQuarterInAnyCase) {
  OpenTransaction& transaction = open->begin(Xid{100}, {1}, {});
  const auto most_held = [&](std::uint64_t other_bytes) {
    open->share_memory_with(other_bytes);
    std::uint64_t most = 0;
    for (int count = 0; count < 2000; ++count) {
      open->append(transaction, Entry{.data = std::string(1000, 'x')});
      most = std::max(most, open->statistics().memory_bytes);
    }
    return most;
  };
  EXPECT_GT(most_held(0), kBudget / 2);
  EXPECT_LE(most_held(kBudget / 2), kBudget / 2);
  const std::uint64_t least = most_held(kGiB);
  EXPECT_LE(least, kBudget / 4);
  EXPECT_GT(least, kBudget / 8);
}

}  // namespace
}  // namespace redogate::test
