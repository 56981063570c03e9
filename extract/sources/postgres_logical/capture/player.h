// Writes committed transactions to the sink, with the DDL that has to come before them.
#pragma once

#include "common/change/start_filter.h"
#include "extract/sources/postgres_logical/capture/generated_rows.h"
#include "extract/sources/postgres_logical/capture/schema_tracker.h"
#include "extract/sources/postgres_logical/protocol/collector.h"
#include "extract/sources/postgres_wal/capture/tag_filter.h"

namespace redogate::extract::logical {

// An empty transaction of the extract's own. What was read from the source by SQL enters the trail at its place.
struct Mark {
  std::uint64_t xid = 0;
  bool has_copied_rows = false;  // In its queue.
  SequenceStates sequences{};    // Those that have moved.
  Lsn proves{};                  // Once it is written, the trail lacks nothing from before this position.
};

class Player {
 public:
  struct Context {
    FileSystem& files;
    const Settings& settings;
    TransactionOutput& output;
    SchemaTracker& schema;
    SequenceStates& sequences;  // As the trail has them.
    AskValues ask_values;
    Lsn last_in_all_trails;
    Lsn last_in_any_trail;
  };

  Player(const Context& context, StartFilter filter);

  // `mark` is null unless the transaction is that one. After an Error the schema is of no further use.
  void play(Transaction transaction, const Commit& commit, const Mark* mark);
  const StartFilter& filter() const { return filter_; }
  bool lets_sequences_pass() const { return tags_.lets_sequences_pass(); }

 private:
  struct Table {
    SentTable sent;
    std::optional<TableLayout> layout{};
    std::optional<std::uint64_t> paired_at{};  // The schema's version.
  };

  void turn_to(Transaction& transaction, const Commit* commit);
  void open_window_before(const Transaction& transaction, bool is_mark);
  void close_window(const Commit& commit, const Mark& mark);
  void write_sequences(const SequenceStates& moved);
  void play_message(QueuedMessage message);
  void play_row(MessageKind kind, Bytes body);
  void play_line_of_trigger(Bytes body);
  void play_truncate(Bytes body);
  bool is_outside(const Relation& relation) const;
  const TableLayout* layout_of(Table& table);
  void write_row(const TableLayout& layout, const SentRow& row, std::span<const Value> of_old_row,
                 std::span<const Value> of_new_row);

  Context context_;
  SchemaTracker& schema_;
  StartFilter filter_;
  TagFilter tags_;
  GeneratedRows generated_;
  boost::unordered_flat_map<Oid, std::unique_ptr<Table>> tables_;
  Firing firing_;
  const Transaction* transaction_ = nullptr;
  Writing writing_ = Writing::kNone;
  SentRow row_;
  ByteBuffer old_image_;
  ByteBuffer new_image_;
};

}  // namespace redogate::extract::logical
