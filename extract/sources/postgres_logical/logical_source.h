// One run of capture through a logical slot.
//
// The stream begins at the checkpoint's position, and the slot is confirmed only up to a durable checkpoint. So the
// server can always send again what the trail lacks, and what the trail has is passed over by its CSN.
//
// DDL on a table makes the server describe it again before its next row. A transaction with such a description waits
// until a reading of the catalogs shows it. So does one with a user's type, which can change without that sign.
#pragma once

#include <boost/unordered/unordered_flat_set.hpp>

#include "extract/sources/postgres_logical/catalog_watch.h"
#include "extract/sources/postgres_logical/logical_state.h"
#include "extract/sources/postgres_wal/log/log_clock.h"
#include "extract/sources/postgres_wal/log/timeline.h"

namespace redogate::extract::logical {

class LogicalSource final : public Source {
 public:
  LogicalSource(const SourceContext& context, LogicalState state);

  const Start& start() const override { return start_; }
  Look look() override;
  Reading read_some() override;
  void forget_look() override;
  Wakeup wakeup() override;
  std::optional<Error> obstacle() const override;

  Frozen freeze(WithBr with_br) override;
  void note_durable(const std::optional<BrSummary>& br) override;
  void tend() override;
  void close() override;

  Status status() const override;
  std::optional<Completeness> completeness() override;
  LogPlace place() const override { return state_.place_of(state_.position); }
  const LogPlace& oldest_log_needed() const override { return durable_; }
  std::uint64_t log_bytes_since(Lsn from) const override;
  std::vector<TablePointer> captured_tables() override { return schema_.relations().captured_tables(); }

  OpenTransactions& open_transactions() override { return open_; }
  std::vector<TransactionReport> report_transactions(AskOwners ask) override;
  void add_override(OverrideAction action, Xid xid) override;
  void carry_out_overrides() override {}

 private:
  void begin_stream();
  void check_history(postgres::ReplicationStream& stream);
  void check_tables_once();
  void note_table(const SentTable& table);
  postgres::Result ask_values(const std::string& query, const std::vector<std::string>& parameters);

  bool work();
  void poll_if_due();
  bool take(const postgres::ReplicationStream::Piece& piece);
  bool may_play(const Commit& commit);
  void play(const Commit& commit);
  void advance(Lsn position);
  bool waits_for_checkpoint() const { return durable_readings_ != watch_.readings_taken(); }
  bool is_past_trails() const { return state_.position.lsn > successor(last_in_trails_); }

  SourceContext context_;
  const Settings& settings_;
  LogicalState state_;
  const Start start_;
  const OwnObjects objects_;
  const Lsn last_in_trails_;
  SourceServer server_;
  LogClock clock_{server_};
  OpenTransactions open_;
  TransactionOutput output_;
  SchemaTracker schema_;
  Player player_;
  Collector collector_;
  CatalogWatch watch_;

  std::optional<postgres::ReplicationStream> stream_;
  TimelineHistory history_;
  bool is_binary_ = true;
  bool needs_text_ = false;
  bool takes_pieces_ = true;
  bool tables_checked_ = false;
  boost::unordered_flat_set<Oid> watched_tables_;  // Their rows wait for a reading.
  std::optional<Commit> waiting_;
  Instant waiting_since_{};

  Lsn complete_;
  Timestamp complete_time_{};
  std::optional<Lsn> goal_;       // Under --once.
  std::optional<Lsn> asked_end_;  // For LOGEND.

  std::uint64_t stored_version_;  // Of the schema in the state.
  Csn frozen_position_;
  std::uint64_t frozen_readings_ = 0;
  LogPlace durable_;
  std::uint64_t durable_readings_ = 0;
  Lsn confirmed_;
};

}  // namespace redogate::extract::logical
