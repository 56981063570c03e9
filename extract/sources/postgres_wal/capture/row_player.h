// Turns the entries for tables and their TOAST tables into rows. It reads no dictionary, so any thread may have one.
#pragma once

#include "common/change/change.h"
#include "extract/sources/postgres_wal/capture/entry.h"
#include "extract/sources/postgres_wal/dictionary/relations.h"
#include "extract/sources/postgres_wal/wal/heap_event.h"

namespace redogate::extract {

struct DecodedRow {
  Operation operation;
  const Relation* relation;
  Bytes old_image;
  Bytes new_image;
  ByteBuffer* huge_new_image = nullptr;  // As in a Change.
};

Error undecodable(const Transaction& transaction, std::string_view what, std::string_view cause);

class RowPlayer {
 public:
  // `take` gets each row, which lives until it returns. Throws an Error that names the transaction and the table.
  template <typename Take>
  void play(const Transaction& transaction, const Entry& entry, const Relation& relation, Take take) {
    try {
      if (relation.role == Relation::Role::kToast) {
        if (entry.kind == EntryKind::kInsert) decoder_.toast().add_chunk(entry.data);
      } else if (relation.role != Relation::Role::kUnwanted) {
        play_row(entry, relation, take);
      }
    } catch (const Malformed&) {
      explain_failure(transaction, relation);
    }
  }
  bool may_have_huge_row() { return decoder_.toast().most_content_bytes() >= kHugeValueBytes; }  // Next.
  void pass_over_row() { decoder_.toast().forget_chunks(); }
  void end_transaction() {
    decoder_.toast().forget_chunks();
    unconfirmed_ = nullptr;
  }

 private:
  template <typename Take>
  void play_row(const Entry& entry, const Relation& relation, Take take);
  [[noreturn]] static void explain_failure(const Transaction& transaction, const Relation& relation);

  RowDecoder decoder_;
  TablePointer unconfirmed_;  // The table of an upsert's insert.
  ByteBuffer unconfirmed_row_;
};

template <typename Take>
void RowPlayer::play_row(const Entry& entry, const Relation& relation, Take take) {
  const auto insert = [&](Bytes tuple) {
    take(DecodedRow{
        Operation::kInsert, &relation, {}, decoder_.inserted_image(relation.columns, tuple), decoder_.huge_image()});
  };
  switch (entry.kind) {
    using enum EntryKind;
    case kInsert: insert(entry.data); break;
    case kBatch:
    case kLastBatch:
      for (ByteReader tuples{entry.data}; !tuples.done();) insert(take_batch_tuple(tuples));
      if (entry.kind == kBatch) return;
      break;
    case kSpeculativeInsert:
      unconfirmed_ = relation.definition;
      unconfirmed_row_.reset(kMiB);
      if (const Bytes image = decoder_.inserted_image(relation.columns, entry.data); decoder_.huge_image() == nullptr) {
        unconfirmed_row_.append(image);
      } else {
        unconfirmed_row_.absorb(*decoder_.huge_image());
      }
      break;
    case kConfirm:
      if (std::exchange(unconfirmed_, nullptr) != relation.definition) throw Malformed{"an upsert confirms no insert"};
      take(DecodedRow{Operation::kInsert,
                      &relation,
                      {},
                      unconfirmed_row_.view(),
                      unconfirmed_row_.size() >= kHugeValueBytes ? &unconfirmed_row_ : nullptr});
      break;
    case kUpdate:
    case kUpdateOfWholeRow: {
      const Bytes old = decoder_.old_image(relation.columns, entry.old_tuple, entry.kind == kUpdateOfWholeRow);
      take(DecodedRow{Operation::kUpdate, &relation, old, decoder_.updated_image(relation.columns, entry.data, old),
                      decoder_.huge_image()});
      break;
    }
    case kDelete:
    case kDeleteOfWholeRow: {
      const Bytes old = decoder_.old_image(relation.columns, entry.old_tuple, entry.kind == kDeleteOfWholeRow);
      take(DecodedRow{Operation::kDelete, &relation, old, {}});
      break;
    }
    default: throw Malformed{"a queued entry has an unknown kind"};
  }
  decoder_.toast().forget_chunks();
}

}  // namespace redogate::extract
