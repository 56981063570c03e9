#include "extract/sources/postgres_wal/capture/transaction_output.h"

#include <fmt/core.h>

#include "common/daemon/log.h"

namespace redogate::extract {

void TransactionOutput::write(const Transaction& transaction, const ObjectChange& change) {
  begin_once(transaction);
  sink_.append(change);
}

void TransactionOutput::write_truncate(const Transaction& transaction, const std::vector<Oid>& tables,
                                       const Dictionary& dictionary, Relations& relations) {
  std::vector<const Relation*> passed;
  const std::set<Oid> named{tables.begin(), tables.end()};
  for (const Oid table : tables) {
    const Relation* relation = relations.with_oid(table);
    if (relation == nullptr || relation->role != Relation::Role::kCaptured) continue;
    if (admit(transaction, Operation::kTruncate, *relation)) {
      passed.push_back(relation);
    } else {
      log_warning(Code::kTruncateIgnored,
                  fmt::format("the TRUNCATE of {} in transaction {} is left out, as the parameters say",
                              to_string(relation->name), transaction.xid));
    }
  }
  // TRUNCATE ONLY names a parent without its children.
  std::map<Oid, bool> wholly_named;
  const auto is_wholly_named = [&](Oid parent) {
    const auto [entry, is_new] = wholly_named.try_emplace(parent);
    if (is_new)
      entry->second = std::ranges::all_of(dictionary.tree_of(parent), [&](Oid child) { return named.contains(child); });
    return entry->second;
  };
  for (const Relation* const& relation : passed) {
    const auto first_spared = std::ranges::find_if(relation->ancestors, [&](Oid ancestor) {
      return !named.contains(ancestor) || (relation->definition->inherits() && !is_wholly_named(ancestor));
    });
    const auto with_it = static_cast<std::uint8_t>(
        std::min<std::ptrdiff_t>(first_spared - relation->ancestors.begin(), Change::kMostAncestors));
    write_admitted({.operation = Operation::kTruncate,
                    .table = relation->definition.get(),
                    .statement_continues = &relation != &passed.back(),
                    .ancestors_truncated = with_it,
                    .spares_children = !is_wholly_named(relation->table)},
                   *relation);
  }
}

void TransactionOutput::tell_origins(Transaction& transaction) {
  Origins origins;
  try {
    origins = decode_origins(transaction.origins);
  } catch (const Malformed&) {
    transaction.origins.clear();  // Any user can write such a message.
  }
  if (known_origins_.learn(origins)) write(transaction, mark_of_replicat());
}

void TransactionOutput::count_as_ignored(const Relation& relation) {
  if (relation.counts == nullptr) relation.counts = &statistics_.counts_of({relation.name, relation.name});
  ++(*relation.counts)[Counter::kIgnored];
}

void TransactionOutput::warn_of_no_old_row(const Relation& relation) {
  if (!warned_.insert(relation.table).second) return;
  log_warning(
      Code::kNoRowIdentity,
      fmt::format("a change of {0} was read before the table needed its old rows, so the trail does not say which "
                  "row it is for, and a replicat stops at it. Next step: copy the table afresh with INSTANTIATE "
                  "..., TABLE {0}, REPLACE.",
                  to_string(relation.name)));
}

}  // namespace redogate::extract
