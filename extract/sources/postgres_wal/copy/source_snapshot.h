// The captured tables as one snapshot of the source shows them, for a first copy or a comparison.
#pragma once

#include <functional>

#include "common/change/snapshot.h"
#include "common/mapping/formula.h"
#include "common/params/settings.h"
#include "common/postgres/connection.h"

namespace redogate::extract {

class Dictionary;

struct SourceTable {
  TablePointer definition;  // As the extract decodes it.
  std::uint32_t filenode = 0;
  std::uint64_t pages = 0;
  std::vector<std::uint32_t> ancestors;  // Their ids.
};

// It holds a transaction open, and no lock.
class SourceSnapshot {
 public:
  using Tell = std::function<void(const std::string&)>;

  explicit SourceSnapshot(const Settings& settings);
  ~SourceSnapshot();

  void wait_for_open_transactions(const Tell& tell);
  void take(bool with_tables = true);  // In place of the one before.
  Lsn flush_log();                     // Returns a position after all commits so far.

  const Settings& settings() const { return settings_; }
  const Environment& environment() const { return environment_; }
  std::uint64_t system_id() const { return system_id_; }
  const std::string& encoding() const { return encoding_; }
  const Snapshot& snapshot() const { return snapshot_; }
  const std::string& exported_name() const { return exported_name_; }
  const std::vector<SourceTable>& tables() const { return tables_; }

  std::vector<Ddl> schema() const;  // Creates all that is captured.
  std::vector<SequenceValue> sequences();

 private:
  void read_tables();

  const Settings& settings_;
  postgres::Connection holder_;
  postgres::Connection other_;  // For what has to commit.
  Environment environment_;
  std::uint64_t system_id_ = 0;
  std::string encoding_;
  Snapshot snapshot_;
  std::string exported_name_;
  std::unique_ptr<Dictionary> dictionary_;
  std::vector<SourceTable> tables_;
};

postgres::Connection connect_for_copy(const Settings& settings);

}  // namespace redogate::extract
