// Collects the changes to take back, oldest first, and what cannot be taken back. It prints them the other way round.
#pragma once

#include <set>

#include "extract/sources/postgres_wal/undo/guards.h"
#include "extract/sources/postgres_wal/undo/row_sql.h"
#include "extract/sources/source.h"

namespace redogate::extract {

// What stands in the way of a whole undo. Of many, only the first are kept.
class Obstacles {
 public:
  void add(std::string text);
  void add(const Obstacles& more);
  bool empty() const { return texts_.empty(); }
  std::vector<std::string> texts() const;

 private:
  std::vector<std::string> texts_;
  bool has_more_ = false;
};

class UndoScript {
 public:
  explicit UndoScript(const UndoContext& context) : context_{context} {}

  // The change's table is the present one, and outlives this. `writer` is the transaction or its subtransaction.
  void add(const Transaction& transaction, const Change& change, Xid writer);
  Obstacles& obstacles() { return obstacles_; }
  std::uint64_t changes() const { return changes_; }

  void print(const Dictionary& dictionary, const Relations& relations, const std::string& database,
             std::string_view origin);

 private:
  struct Table {
    const TableDefinition* definition = nullptr;
    std::uint64_t searches = 0;
    RowFinder finder{};

    const RowFinder* useful_finder() const;
  };

  void end_block();
  std::string undoing_block(Bytes changes) const;

  const UndoContext& context_;
  Obstacles obstacles_;
  ByteBuffer block_;  // The latest changes.
  std::vector<ChunkPlace> blocks_;
  OwnFile file_;
  std::map<Oid, Table> tables_;
  std::map<Oid, TableUse> uses_;
  std::uint64_t changes_ = 0;
  std::uint64_t transactions_ = 0;
  Transaction first_;
  Transaction last_;
};

}  // namespace redogate::extract
