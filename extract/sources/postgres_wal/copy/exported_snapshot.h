// A snapshot that one connection holds and others join, through pg_export_snapshot(). It takes no lock.
#pragma once

#include "extract/sources/source_snapshot.h"

namespace redogate::extract {

class Dictionary;

inline constexpr std::string_view kLockNotAvailable = "55P03";

class ExportedSnapshot : public SourceSnapshot {
 public:
  explicit ExportedSnapshot(const Settings& settings);
  ~ExportedSnapshot() override;

  const Environment& environment() const override { return environment_; }
  void wait_for_open_transactions(const Tell& tell) override;
  Lsn flush_log() override;
  std::vector<std::string> open_writers() override;

  void take() override;
  void take_again() override;
  void note_copy(const Home& home, const std::string& extract) override;

  const Snapshot& snapshot() const override { return snapshot_; }
  const std::vector<SourceTable>& tables() const override { return tables_; }
  std::vector<Ddl> schema() const override;
  std::vector<Ddl> definitions() override;
  std::vector<SequenceValue> sequences(const std::optional<std::set<std::uint32_t>>& owners) override;
  LargeObjectShare large_objects() override;
  std::vector<SequenceValue> exact_sequences() override;
  std::vector<ViewRefresh> view_refreshes() override;
  std::string change_mark(const SourceTable& table) override;

  postgres::TextRows survey(postgres::Survey what, const std::vector<std::int64_t>& numbers) override {
    return postgres::run_survey(holder_, what, numbers);
  }

  std::vector<std::string> pieces_of(const SourceTable& table, std::uint64_t pages) const override;
  std::unique_ptr<TableReader> open_reader() const override;

  void read_tables(const std::set<std::uint32_t>* only = nullptr);  // As the latest snapshot has them.
  const Settings& settings() const { return settings_; }
  const postgres::Login& login() const { return login_; }  // For the server that holds the snapshot.
  bool is_at_standby() const { return is_at_standby_; }
  const std::string& encoding() const { return encoding_; }
  const std::string& exported_name() const { return exported_name_; }

 private:
  std::uint64_t pages_of(std::uint32_t table);

  const Settings& settings_;
  postgres::Connection holder_;
  postgres::Login login_;
  postgres::Connection other_;  // For what has to commit.
  bool is_at_standby_ = false;
  Environment environment_;
  std::string encoding_;
  Snapshot snapshot_;
  std::string exported_name_;
  std::unique_ptr<Dictionary> dictionary_;
  std::vector<SourceTable> tables_;
};

postgres::Connection connect_for_copy(const postgres::Login& login, const std::string& group);
Error unlogged_at_standby(const TableName& name);

}  // namespace redogate::extract
