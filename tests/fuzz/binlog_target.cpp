// A binlog of MySQL or MariaDB. An input is its events, each as a string and without a checksum.
#include "common/change/value_text.h"
#include "extract/sources/mysql/capture/collector.h"
#include "tests/fuzz/memory_files.h"
#include "tests/fuzz/targets.h"

namespace redogate::fuzz {
namespace {

namespace binlog = extract::binlog;

class ImageChecker final : public ChangeSink {
  void begin(const Transaction& /*transaction*/) override {}
  void append(const ObjectChange& /*change*/) override {}
  void commit() override {}

  void append(const Change& change, const TablePointer& /*owner*/) override {
    for (const Bytes image : {change.old_image, change.new_image}) {
      if (image.empty()) continue;
      expect(split_image(image, change.table->columns.size(), values_), "a row of a binlog has all its values");
      for (std::size_t place = 0; place < values_.size(); ++place) {
        if (values_[place].present()) value_text(change.table->columns[place].type, values_[place].bytes);
      }
    }
  }

  std::vector<Value> values_;
};

// It says its own size, and the format says that there are no checksums.
std::string mended_event(Bytes given) {
  constexpr std::size_t kPlaceOfSize = 9;
  constexpr std::size_t kEndOfFormat = 5;
  std::string event{given};
  event.resize(std::max(event.size(), binlog::kEventHeaderBytes));
  const auto size = static_cast<std::uint32_t>(event.size());
  std::memcpy(&event[kPlaceOfSize], &size, sizeof size);
  if (binlog::EventType{static_cast<std::uint8_t>(event[4])} == binlog::EventType::kFormat)
    event[event.size() - kEndOfFormat] = 0;
  return event;
}

}  // namespace

void read_binlog(Bytes input) {
  const bool is_mariadb = input.find("MariaDB") != Bytes::npos;
  Settings settings;
  settings.extract.tables.trails = 1;
  settings.extract.tables.included.push_back({{NamePattern{"*"}, NamePattern{"*"}}});
  binlog::Collations collations{{8, {"latin1", 1}}, {54, {"utf16", 4}}, {63, {"binary", 1}}, {33, {"utf8mb3", 3}}};
  for (const std::uint32_t id : {45U, 46U, 255U}) collations[id] = {"utf8mb4", 4};
  binlog::CharacterSets sets{collations, {}};
  MemoryFiles files;
  extract::ChunkStore spill{files, "/spill", "fuzz.", ".spill", extract::ChunkStore::Lifetime::kWhileReferenced};
  extract::OpenTransactions open{spill, {kKiB}};
  ImageChecker sink;
  Statistics statistics;
  binlog::Player player{{settings, sink, statistics, sets, is_mariadb}, {}};
  binlog::Writers writers{settings.extract, sets, is_mariadb};
  binlog::Collector collector{{files, open, player, sets, writers, {}, {}}, {binlog::GtidSet{is_mariadb}, {}}};
  try {
    collector.begin_log(false, std::nullopt);
    for (ByteReader events{input}; !events.done();) collector.take(mended_event(events.read_string("an event")));
  } catch (const Malformed& malformed) {
    refuse(malformed.what());
  }
}

}  // namespace redogate::fuzz
