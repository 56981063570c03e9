// What a logical slot sends. An input is its messages, each as a string.
#include "extract/sources/postgres_logical/protocol/collector.h"
#include "extract/sources/postgres_logical/protocol/text_values.h"
#include "extract/sources/postgres_logical/schema/firing.h"
#include "tests/fuzz/memory_files.h"
#include "tests/fuzz/targets.h"

namespace redogate::fuzz {
namespace {

namespace logical = extract::logical;

class SlotReader {
 public:
  void take(Bytes message) {
    const std::optional<logical::Commit> commit = collector_.take(message);
    if (!commit) return;
    logical::for_each_message(files_, commit->open->queue, [this](logical::QueuedMessage queued) { play(queued); });
    open_.remove(*commit->open);
  }

 private:
  void play(logical::QueuedMessage message) {
    if (message.kind == logical::MessageKind::kTable) {
      const logical::SentTable table = logical::read_table(message.body);
      tables_[table.oid] = table;
    } else if (message.kind == logical::MessageKind::kTruncate) {
      logical::read_truncate(message.body);
    } else {
      logical::SentRow row;
      logical::read_row(message.kind, message.body, row);
      const logical::SentTable& table = tables_[logical::table_of_row(message.body)];
      read_values(table, row.old_values);
      read_values(table, row.new_values);
    }
  }

  void read_values(const logical::SentTable& table, const std::vector<logical::SentValue>& values) {
    for (std::size_t place = 0; place < std::min(values.size(), table.columns.size()); ++place) {
      const extract::Oid type = table.columns[place].type;
      if (values[place].form != logical::SentValue::Form::kText || !is_value_type(type)) continue;
      ByteBuffer image;
      logical::put_from_text(static_cast<ValueType>(type), values[place].bytes, image);
      ImageReader reader{image.view()};
      const Value value = reader.next();
      expect(value.present() && !reader.next().known(), "a text gives one whole value");
      if (table.name.schema.starts_with("redogate_ddl_") && firing_.take(value.bytes))
        std::exchange(firing_, {}).edits_to(dictionary_);
    }
  }

  MemoryFiles files_;
  extract::ChunkStore spill_{files_, "/spill", "fuzz.", ".spill", extract::ChunkStore::Lifetime::kWhileReferenced};
  extract::OpenTransactions open_{spill_, {kKiB}};
  logical::Collector collector_{open_, [](const logical::SentTable& /*table*/) {}};
  std::map<extract::Oid, logical::SentTable> tables_;
  logical::Firing firing_;
  extract::Dictionary dictionary_{*extract::find_wal_version(15), "UTF8"};
};

}  // namespace

void read_pgoutput(Bytes input) {
  try {
    SlotReader slot;
    for (ByteReader messages{input}; !messages.done();) slot.take(messages.read_string("a message"));
  } catch (const Malformed& malformed) {
    refuse(malformed.what());
  }
}

}  // namespace redogate::fuzz
