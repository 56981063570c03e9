// One run of capture from physical WAL: it joins the log's bytes, the record reader and Capture, and follows timelines.
#pragma once

#include "extract/sources/postgres_wal/log/log_clock.h"
#include "extract/sources/postgres_wal/log/open_source.h"
#include "extract/sources/postgres_wal/log/standby_limit.h"
#include "extract/sources/postgres_wal/recovery/continuity.h"
#include "extract/sources/postgres_wal/recovery/page_search.h"
#include "extract/sources/postgres_wal/recovery/recovery.h"
#include "extract/sources/postgres_wal/setup/retention.h"
#include "extract/sources/postgres_wal/upgrade/ended_xids.h"
#include "extract/sources/postgres_wal/wal/record_reader.h"

namespace redogate::extract {

class WalSource : public Source {
 public:
  WalSource(const SourceContext& context, WalState state);

  const Start& start() const override { return recovery_.chosen; }

  Look look() override;
  Reading read_some() override;
  void forget_look() override { reader_.forget_read_ahead(); }
  Wakeup wakeup() override;
  std::optional<Error> obstacle() const override;

  Frozen freeze(WithBr with_br) override;
  void note_durable(const std::optional<BrSummary>& br) override;
  void tend() override;
  void close() override;

  Status status() const override;
  std::optional<Completeness> completeness() override;
  LogPlace place() const override { return durable_->place_of(capture_.position().point()); }
  const LogPlace& oldest_log_needed() const override { return oldest_needed_; }
  std::uint64_t log_bytes_since(Lsn from) const override;
  std::vector<TablePointer> captured_tables() override { return capture_.captured_tables(); }

  OpenTransactions& open_transactions() override { return capture_.open_transactions(); }
  std::vector<TransactionReport> report_transactions(AskOwners ask) override;
  void add_override(OverrideAction action, Xid xid) override;
  void carry_out_overrides() override { capture_.carry_out_overrides(); }

 private:
  Look find_limit();
  Look follow_timeline();
  void wait_for_standby_to_catch_up(bool is_behind, Lsn replayed) const;
  bool read_and_write();
  bool read_records();
  void tend_retention();
  void handle_missing_log(const Error& error);
  void check_tables_once();
  void mark_scope(bool skips);
  void explain_if_br_failed(const Error& error) const;

  const SourceContext context_;
  const Settings& settings_;
  const SourceIdentity identity_;
  std::shared_ptr<const WalState> durable_;
  std::shared_ptr<const WalState> frozen_;  // The newest, which may still be on its way to the disk.
  std::optional<std::uint64_t> frozen_dictionary_version_;
  Blob encrypted_dictionary_;  // Kept, since each encryption gives other bytes, which would all have to be written.
  Retention retention_;
  SourceServer server_;
  std::unique_ptr<LogSource> log_;
  StandbyLimit standbys_{server_, settings_.extract.log.failover_standbys};
  RecordReader reader_;
  LogClock clock_{server_};
  Recovery recovery_;
  Capture capture_;
  Milestones milestones_;
  EndedXids ended_xids_{context_.daemon.home(), settings_.group, *durable_};
  PageSearch page_search_{*log_, identity_, context_.daemon.stop()};
  bool has_found_pages_ = false;  // That the page file lacks.
  std::optional<Instant> missing_since_;
  LogPlace oldest_needed_;
  std::uint32_t followed_timeline_ = 0;
  std::optional<Lsn> goal_;  // Of --once.
  bool tables_checked_ = false;

  // What the latest look() found.
  Timestamp asked_at_{};
  std::uint64_t looked_on_connection_ = 0;
  Instant limit_moved_{};
  Lsn limit_;
  bool limit_is_end_of_log_ = false;
  bool is_held_back_ = false;  // Synchronous standbys lack some of what is wanted.
  bool has_more_ = false;      // Below the limit.
};

}  // namespace redogate::extract
