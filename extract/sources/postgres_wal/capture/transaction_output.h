// Gives the sink what the parameters let pass. A transaction begins there with its first change, or not at all.
#pragma once

#include <set>

#include "common/change/origin.h"
#include "extract/sources/postgres_wal/capture/row_player.h"

namespace redogate::extract {

// One thread at a time may use it. A transaction has to stay where it is until commit().
class alignas(kCacheLineBytes) TransactionOutput {
 public:
  TransactionOutput(ChangeSink& sink, Statistics& statistics) : sink_{sink}, statistics_{statistics} {}

  // Whether a change goes to the sink, which then counts it. Otherwise it is counted here.
  bool admit(const Transaction& transaction, Operation operation, const Relation& relation, bool reloads = false) {
    if ((!reloads && !relation.toggles->passes(operation)) || !relation.toggles->passes_tag(transaction.tag)) {
      count_as_ignored(relation);
      return false;
    }
    begin_once(transaction);
    return true;
  }
  void write_admitted(const Change& change, const Relation& relation) { sink_.append(change, relation.definition); }

  void write(const Transaction& transaction, const DecodedRow& row) {
    const Relation& relation = *row.relation;
    const bool reloads = relation.role == Relation::Role::kRewrite;
    if (!admit(transaction, row.operation, relation, reloads)) return;
    if (row.operation != Operation::kInsert && relation.definition->old_row == OldRow::kNotLogged)
      warn_of_no_old_row(relation);
    write_admitted({.operation = row.operation,
                    .table = relation.definition.get(),
                    .old_image = row.old_image,
                    .new_image = row.new_image,
                    .reloads = reloads,
                    .huge_new_image = row.huge_new_image},
                   relation);
  }
  void write(const Transaction& transaction, const ObjectChange& change);
  // `tables` are all that the statement empties, with those that are partitioned.
  void write_truncate(const Transaction& transaction, const std::vector<Oid>& tables, const Dictionary& dictionary,
                      Relations& relations);
  void tell_origins(Transaction& transaction);  // Of a replicat's, even if its changes are left out.
  void count_as_ignored(const Relation& relation);
  void commit() {
    if (std::exchange(begun_, false)) sink_.commit();
  }

 private:
  void begin_once(const Transaction& transaction) {
    if (!std::exchange(begun_, true)) sink_.begin(transaction);
  }
  void warn_of_no_old_row(const Relation& relation);

  ChangeSink& sink_;
  Statistics& statistics_;
  bool begun_ = false;
  std::set<Oid> warned_;
  KnownOrigins known_origins_;
};

}  // namespace redogate::extract
