#include "extract/sources/postgres_wal/old_rows/page_demand.h"

#include <algorithm>
#include <ranges>

namespace redogate::extract {

void PageDemand::note(Xid transaction, std::uint64_t offset, const CatalogChange& change) {
  Oid table = 0;
  if (change.catalog == Catalog::kClass) {
    const ClassRow row{change.row};
    if (change.removed || !row.has_logged_rows()) return;
    table = class_in_file_[row.file()] = row.oid;
    if (row.toast_table != 0) owner_of_toast_table_[row.toast_table] = row.oid;
  } else if (change.catalog == Catalog::kIndex) {
    table = IndexRow{change.row}.table;
  } else if (change.catalog == Catalog::kInherits) {
    table = InheritsRow{change.row}.child;
  }
  if (table < kFirstUserOid) return;
  by_table_[table].push_back({transaction, offset, change.catalog, change.removed, std::string{change.row}});
  memory_bytes_ += sizeof(Note) + change.row.size();
  by_transaction_[transaction].emplace_back(offset, table);
  if (!decided_.empty()) decided_ = decltype(decided_){};
}

void PageDemand::drop_notes(OpenTransactions& open) {
  for (auto& [xid, notes] : by_transaction_) {
    const OpenTransaction* transaction = open.find(xid);
    const std::uint64_t kept = transaction != nullptr ? transaction->queue.size() : 0;
    for (; !notes.empty() && notes.back().first >= kept; notes.pop_back()) {
      const auto table = by_table_.find(notes.back().second);
      std::vector<Note>& of_table = table->second;
      const auto last = std::ranges::find(of_table | std::views::reverse, xid, &Note::transaction);
      if (last->catalog == Catalog::kClass && of_table.size() == 1) {
        class_in_file_.erase(ClassRow{last->row}.file());
        owner_of_toast_table_.erase(table->first);
      }
      memory_bytes_ -= sizeof(Note) + last->row.size();
      of_table.erase(std::prev(last.base()));
      if (of_table.empty()) by_table_.erase(table);
      if (!decided_.empty()) decided_ = decltype(decided_){};
    }
  }
  std::erase_if(by_transaction_, [](const auto& entry) { return entry.second.empty(); });
  if (!by_transaction_.empty()) return;
  class_in_file_.clear();
  owner_of_toast_table_.clear();
}

bool PageDemand::decide(FileId file, const Relation* known) {
  if (known != nullptr && !by_table_.contains(known->table)) return known->needs_pages;
  if (std::exchange(decided_as_of_, dictionary_.version()) != dictionary_.version()) decided_.clear();
  const auto [entry, is_new] = decided_.try_emplace(file, false);
  if (!is_new) return entry->second;
  const auto table = known != nullptr ? latest_class(known->table) : owner_of(file);
  return entry->second = table && table->kind == relkind::kTable && needs_pages(*table);
}

std::optional<ClassRow> PageDemand::latest_class(Oid oid) const {
  if (const auto notes = by_table_.find(oid); notes != by_table_.end()) {
    for (const Note& note : notes->second | std::views::reverse) {
      if (note.catalog == Catalog::kClass) return ClassRow{note.row};
    }
  }
  return dictionary_.find_class(oid);
}

std::optional<ClassRow> PageDemand::owner_of(FileId file) const {
  const auto found = class_in_file_.find(file);
  auto table = found != class_in_file_.end() ? latest_class(found->second) : std::nullopt;
  if (table && table->kind == relkind::kToast) {
    const auto owner = owner_of_toast_table_.find(table->oid);
    table =
        latest_class(owner != owner_of_toast_table_.end() ? owner->second
                                                          : dictionary_.owner_of_toast_table(table->oid).value_or(0));
  }
  return table && table->rewrite_of != 0 ? latest_class(table->rewrite_of) : table;
}

bool PageDemand::needs_pages(const ClassRow& table) const {
  std::map<Oid, IndexRow> indexes;
  for (const IndexRow& index : dictionary_.rows_of<IndexRow>(table.oid)) indexes.emplace(index.index, index);
  bool may_enter_capture = !dictionary_.find_row(Catalog::kNamespace, row_key(table.schema));
  const auto notes = by_table_.find(table.oid);
  for (const Note& note : notes != by_table_.end() ? std::span<const Note>{notes->second} : std::span<const Note>{}) {
    may_enter_capture |= note.catalog == Catalog::kInherits;
    if (note.catalog != Catalog::kIndex) continue;
    const IndexRow index{note.row};
    indexes.erase(index.index);
    if (!note.removed) indexes.emplace(index.index, index);
  }
  const bool logs_key = std::ranges::any_of(indexes | std::views::values, [&](const IndexRow& index) {
    return index.can_identify_rows() && is_replica_identity(index, table);
  });
  const auto asks_for_it = [&](const TableRule& rule) {
    return takes_old_rows_from_pages(table, logs_key, rule.toggles);
  };
  if (may_enter_capture) return std::ranges::any_of(relations_.selection().included, asks_for_it);
  const TableRule* rule = relations_.rule_for(table);
  return rule != nullptr && asks_for_it(*rule);
}

}  // namespace redogate::extract
