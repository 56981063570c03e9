// The definitions that the trail still lacks, because the log has no text for them: views, functions, triggers,
// policies, comments, and expressions that SqlWriter cannot write.
//
// A change to such an object's catalog row makes its definition "owed". At the end of each script the source is asked
// for all that is owed. An answer that fits the dictionary is written at once, in the transaction that made the change,
// as happens whenever the extract is not behind. One that does not fit stays owed.
//
// Why nothing stays owed for good: an answer fails to fit only if the source has committed DDL that capture has not
// come to. That DDL ends with a script too. After the last of them the dictionary and the source agree, and all fits.
//
// Why the target is no more open meanwhile: owners, privileges and row security come from the log, and are never owed.
// A policy that is owed is stood in for by one that lets no row through, and a view by one that cannot be read. Owed
// triggers and rules are dropped. So no earlier code stays in force, or blocks the DDL that follows.
//
// Crashes: what is owed is kept in the dictionary, and so in the checkpoint. Commits that the trail already has are
// replayed without a question, so all that they changed is owed again. A definition that is written twice does no harm.
#pragma once

#include "extract/sources/postgres_wal/ddl/object_reader.h"
#include "extract/sources/postgres_wal/ddl/source_catalog.h"
#include "extract/sources/postgres_wal/dictionary/ddl_rows.h"

namespace redogate::extract {

class OwedDefinitions {
 public:
  // With no `ask`, all that is owed is written as an omission.
  OwedDefinitions(Dictionary& dictionary, AskCatalogs ask) : dictionary_{dictionary}, ask_{std::move(ask)} {}

  void begin(std::uint64_t xid, bool is_in_trail);
  bool is_in_trail() const { return is_in_trail_; }
  bool is_due() const;  // It is worth asking although no DDL has come: after a restart, or a question with no answer.

  void note(Catalog catalog, Bytes row, bool removed);  // Before the dictionary has it.
  void owe(ObjectKey key, unsigned lacks, Oid table = 0);
  void settle(ObjectKey key, unsigned lacks = ~0U);
  std::optional<OwedRow> find(ObjectKey key) const;
  std::vector<OwedRow> all() const;
  bool is_still_missing(ObjectKey key) const;  // It is certain that no target has been given it.

  // Asks for those of them that no answer which is new enough has told of.
  void ask(std::vector<ObjectKey> keys);
  std::shared_ptr<const CatalogAnswer> answer_for(ObjectKey key);  // Null if there is none; no_answer() says why.
  const NoAnswer& no_answer() const { return no_answer_.value(); }
  bool fits(const CatalogAnswer& answer, ObjectKey key) const;
  Definition definition_in(const CatalogAnswer& answer, ObjectKey key) const;  // Of one that fits.

  bool can_be_had(ObjectKey key);          // A target has it, or can be given it now.
  bool is_still_on_source(ObjectKey key);  // True if that cannot be told.

 private:
  void note_relation(Catalog catalog, Bytes row, std::optional<Bytes> before);
  bool may_be_respelled(ObjectKey key) const;
  std::optional<Bytes> versioned_row(ObjectKey key) const;

  Dictionary& dictionary_;
  AskCatalogs ask_;
  std::uint64_t xid_ = 0;
  bool is_in_trail_ = false;
  std::map<ObjectKey, std::shared_ptr<const CatalogAnswer>> answers_;
  std::optional<NoAnswer> no_answer_;  // In this transaction.
  std::optional<Instant> due_{Instant{}};
};

}  // namespace redogate::extract
