// Plays a committed transaction's queue: catalog entries edit the dictionary, and each row is decoded with the
// dictionary as it stands at that entry. A transaction that needs none of that is left to the DecodePool.
#pragma once

#include "common/change/change.h"
#include "common/change/origin.h"
#include "extract/sources/postgres_wal/capture/decode_pool.h"
#include "extract/sources/postgres_wal/capture/extension_scripts.h"
#include "extract/sources/postgres_wal/capture/large_objects.h"
#include "extract/sources/postgres_wal/capture/sequence_log.h"
#include "extract/sources/postgres_wal/ddl/source_catalog.h"
#include "extract/sources/postgres_wal/dictionary/relations.h"
#include "extract/sources/postgres_wal/dictionary/scope_changes.h"
#include "extract/transactions/open_transactions.h"

namespace redogate::extract {

class DdlCapture;

class Replayer {
 public:
  static constexpr std::uint64_t kNoRows = UINT64_MAX;

  Replayer(FileSystem& files, Dictionary& dictionary, Relations& relations, const DdlSettings& ddl, ChangeSink& sink,
           Statistics& statistics, AskCatalogs ask, DecodePool::Limits pool);
  ~Replayer();

  // In place of all the calls below, for an untagged transaction. False if it needs those.
  bool replay_later(const Transaction& transaction, const OpenTransaction& open, SequenceLog* sequences);
  void write_all() { pool_.drain(); }  // That was left for later.

  // The sink gets the changes of the entries from byte `rows_from` of the queue on, and hears nothing if there are
  // none. After an Error the dictionary is of no further use.
  void replay(const Transaction& transaction, const OpenTransaction& open, std::uint64_t rows_from);
  // Replays only the catalog changes of a transaction that an earlier run has written, and notes what may be owed.
  void replay_known(const Transaction& transaction, const OpenTransaction& open);
  void add_owed_definitions(const Transaction& transaction);  // If it is time to ask for them again.
  // Before the replay of a replicat's transaction. The trail is told of a replicat's writes even if they are left out.
  void take_origins(Transaction& transaction, const OpenTransaction& open);
  void add_sequences(const Transaction& transaction, const SequenceLog::Values& values);
  std::vector<FileId> take_newly_owned_sequences() { return std::exchange(newly_owned_, {}); }
  void choose_large_objects_by_tables() { large_objects_are_unasked_ = true; }
  void finish();  // Commits what the calls above have written, if anything.

 private:
  void turn_to(const Transaction& transaction);
  std::vector<SequenceValue> captured_among(const SequenceLog::Values& values) const;
  void play(const Entry& entry);
  void play_all(const OpenTransaction& open);
  template <typename Work>
  void explaining_failures(Work work);
  void play_catalog_change(const Entry& entry);
  void play_rewritten_row(const Entry& entry, const Relation& relation);
  void finish_catalog_changes(std::uint64_t offset);
  void write_ddl(Ddl ddl);
  void write_emptying(const std::vector<std::pair<Relation, std::uint8_t>>& tables);
  void write(const ObjectChange& change) { output_.write(*transaction_, change); }
  void write_large_object(LargeObjectChange change);
  std::string ask_comment_of_large_object(Oid id) const;
  void play_row(const Entry& entry, const Relation& relation);
  void play_truncate(Bytes oids);
  bool admit(Operation operation, const Relation& relation, bool reloads = false);
  void emit(const DecodedRow& row);

  FileSystem& files_;
  Dictionary& dictionary_;
  Relations& relations_;
  const DdlSettings& ddl_settings_;
  TransactionOutput output_;
  RowPlayer rows_;
  AskCatalogs ask_;
  std::unique_ptr<DdlCapture> ddl_;
  LargeObjectAssembler large_objects_;
  ScopeWatch scope_;
  ExtensionScripts scripts_{dictionary_};
  KnownOrigins known_origins_;

  const Transaction* transaction_ = nullptr;  // Until finish().
  std::uint64_t offset_ = 0;                  // Of the entry in hand.
  std::uint64_t rows_from_ = 0;
  bool with_ddl_ = false;
  bool large_objects_are_unasked_ = false;
  bool has_left_out_large_object_ = false;
  std::vector<FileId> newly_owned_;
  DecodePool pool_;  // Last, so that its threads end first.
};

}  // namespace redogate::extract
