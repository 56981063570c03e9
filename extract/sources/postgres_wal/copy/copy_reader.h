// Reads a table under an exported snapshot, with binary COPY.
#pragma once

#include "extract/sources/postgres_wal/copy/exported_snapshot.h"

namespace redogate::extract {

class CopyReader final : public TableReader, private PostgresQueries {
 public:
  enum class IfLocked : std::uint8_t { kWait, kGiveUp };

  explicit CopyReader(const ExportedSnapshot& source, IfLocked if_locked = IfLocked::kWait)
      : source_{source},
        connection_{connect_for_copy(source.login(), source.settings().group)},
        if_locked_{if_locked} {}

  void read(const SourceTable& table, const std::string& condition, ChangeSink& sink) override;
  void read_large_objects(ChangeSink& sink) override;
  PostgresQueries* postgres_queries() override { return this; }

 private:
  const std::string& encoding() const override { return source_.encoding(); }
  postgres::Result ask(const SourceTable& table, const std::string& query) override;
  void mind_recovery(const std::function<void()>& work);
  void copy_rows(const SourceTable& table, const std::string& condition, ChangeSink& sink);
  void copy_large_objects(ChangeSink& sink);
  void begin();
  postgres::Result begin_and_lock(const std::string& query);
  void begin_with(const SourceTable& table);
  void end_with(const SourceTable& table);

  const ExportedSnapshot& source_;
  postgres::Connection connection_;
  IfLocked if_locked_;
  bool in_transaction_ = false;
};

}  // namespace redogate::extract
