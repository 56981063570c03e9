// Edits the dictionary, and writes the DDL that the edits amount to.
#pragma once

#include "extract/sources/postgres_wal/capture/transaction_output.h"
#include "extract/sources/postgres_wal/ddl/rewrites.h"
#include "extract/sources/postgres_wal/ddl/source_catalog.h"
#include "extract/sources/postgres_wal/dictionary/scope_changes.h"

namespace redogate::extract {

class DdlCapture;

enum class Writing : std::uint8_t {
  kNone,     // The parameters leave the transaction out.
  kEarlier,  // The trail has it already.
  kNow,
};

class DdlPlayer {
 public:
  DdlPlayer(Dictionary& dictionary, Relations& relations, const DdlSettings& settings, TransactionOutput& output,
            AskCatalogs ask);
  ~DdlPlayer();

  // The transaction has to stay where it is until the last flush().
  void begin(const Transaction& transaction, Writing writing, std::vector<Rewrite> rewrites = {});
  void edit(Catalog catalog, Bytes row, bool removed, std::uint64_t offset);
  bool has_edits() const;
  void flush(std::uint64_t offset);

  bool is_due() const;  // A flush may write something, although nothing was edited.
  bool is_reloading(Oid table, std::uint64_t offset) const;
  ScopeWatch& scope() { return scope_; }

 private:
  void write(Ddl ddl);
  void write_emptying(const std::vector<std::pair<Relation, std::uint8_t>>& tables);

  Dictionary& dictionary_;
  const DdlSettings& settings_;
  TransactionOutput& output_;
  std::unique_ptr<DdlCapture> capture_;
  ScopeWatch scope_;
  const Transaction* transaction_ = nullptr;
  Writing writing_ = Writing::kNone;
  bool reloads_are_copies_ = false;
};

// Runs `work`, and names the transaction if the dictionary does not fit it.
void explaining_failures(const Transaction& transaction, const std::function<void()>& work);

}  // namespace redogate::extract
