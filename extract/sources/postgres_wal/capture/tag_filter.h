// Tells who wrote a transaction, and whether the parameters leave it out for that.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

#include "common/params/settings.h"
#include "extract/sources/postgres_wal/dictionary/dictionary.h"
#include "extract/sources/tag_rules.h"
#include "extract/transactions/open_transactions.h"

namespace redogate::extract {

class TagFilter {
 public:
  TagFilter(const ExtractSettings& settings, const Dictionary& dictionary);

  // Sets the transaction's tag. A replicat with no origin is known by its write to a checkpoint table.
  bool admits(Transaction& transaction, std::optional<Lsn> origin_position, const OpenTransaction* open);
  bool is_telling(Oid table) { return mark_of(table) != Mark::kNone; }  // A write to it says who the writer is.
  bool lets_sequences_pass() const { return rules_.let_sequences_pass(); }

 private:
  enum class Mark : std::uint8_t { kNone, kOwn, kFilter };

  Mark mark_of(Oid table);

  const ExtractSettings& settings_;
  const Dictionary& dictionary_;
  TagRules rules_;
  boost::unordered_flat_map<Oid, Mark> marks_;
  std::uint64_t version_ = 0;
};

}  // namespace redogate::extract
