// Plays a committed transaction's queue: catalog entries edit the dictionary, and each row is decoded with the
// dictionary as it stands at that entry.
#pragma once

#include <set>

#include "common/change/change.h"
#include "extract/dictionary/relations.h"
#include "extract/transactions/change_queue.h"
#include "extract/transactions/image_trimmer.h"

namespace redogate::extract {

class Replayer {
 public:
  static constexpr std::uint64_t kNoRows = UINT64_MAX;

  Replayer(FileSystem& files, Dictionary& dictionary, Relations& relations, ChangeSink& sink, Statistics& statistics)
      : files_{files}, dictionary_{dictionary}, relations_{relations}, sink_{sink}, statistics_{statistics} {}

  // The sink gets the changes of the entries from byte `rows_from` of the queue on, and hears nothing if there are
  // none. After an Error the dictionary is of no further use.
  void replay(const Transaction& transaction, const ChangeQueue& queue, std::uint64_t rows_from);

 private:
  void play(const Entry& entry);
  void play_catalog_put(Catalog catalog, Bytes row);
  void play_row(const Entry& entry, const Relation& relation);
  void play_truncate(Bytes oids);
  bool admit(Operation operation, const Relation& relation);
  void emit(Change change, const Relation& relation);
  void warn_once(Code code, const Relation& relation);

  FileSystem& files_;
  Dictionary& dictionary_;
  Relations& relations_;
  ChangeSink& sink_;
  Statistics& statistics_;
  RowDecoder decoder_;
  ImageTrimmer trimmer_;
  std::set<std::pair<Code, Oid>> warned_;

  const Transaction* transaction_ = nullptr;
  std::uint64_t offset_ = 0;  // Of the entry in hand.
  std::uint64_t rows_from_ = 0;
  bool begun_ = false;
  TablePointer unconfirmed_table_;  // Of an upsert's insert.
  ByteBuffer unconfirmed_row_;
};

}  // namespace redogate::extract
