// Reads rows under a snapshot of the source, on a connection of its own, as the inserts that the extract would make.
#pragma once

#include "extract/sources/postgres_wal/copy/source_snapshot.h"

namespace redogate::extract {

inline constexpr std::uint32_t kLargeObjectsId = 2613;  // Where a table's id is asked for.

// A table that was altered or rewritten since the snapshot is an Error with Code::kLoad.
class TableReader {
 public:
  explicit TableReader(const SourceSnapshot& source)
      : source_{source}, connection_{connect_for_copy(source.settings())} {}

  // `condition` is SQL, and may be empty. The sink has begun a transaction.
  void read(const SourceTable& table, const std::string& condition, ChangeSink& sink);
  postgres::Result ask(const SourceTable& table, const std::string& query);
  void read_large_objects(ChangeSink& sink);

  // Conditions that part a table into pieces of about this many pages.
  static std::vector<std::string> pieces_of(const SourceTable& table, std::uint64_t pages);

 private:
  void begin();
  void begin_with(const SourceTable& table);

  const SourceSnapshot& source_;
  postgres::Connection connection_;
  bool in_transaction_ = false;
};

}  // namespace redogate::extract
