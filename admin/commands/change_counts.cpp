#include "admin/commands/change_counts.h"

#include <fmt/core.h>

#include "common/base/json.h"
#include "common/base/text.h"
#include "common/change/datetime_text.h"

namespace redogate::admin {

void ChangeCounts::Counted::add(const Transaction& transaction, std::size_t kind) {
  ++changes.at(kind);
  if (transactions > 0 && latest.csn == transaction.csn) return;
  ++transactions;
  latest = transaction;
}

void ChangeCounts::add(const trail::Reader& reader, trail::Reader::Event event) {
  const Transaction& transaction = reader.transaction();
  const bool is_row = event == trail::Reader::Event::kChange;
  const std::size_t kind = is_row ? static_cast<std::size_t>(reader.change().operation) : 0;
  if (by_ == By::kTransaction && current_.transactions > 0 && current_.latest.csn != transaction.csn)
    print(std::exchange(current_, {}), nullptr);
  if (by_ != By::kTable) return current_.add(transaction, kind);
  const Ddl* ddl = is_row ? nullptr : std::get_if<Ddl>(&reader.object_change());
  if (is_row || (ddl != nullptr && ddl->is_of_table()))
    tables_[is_row ? reader.table()->name : ddl->table.name].add(transaction, kind);
}

void ChangeCounts::finish() {
  for (const auto& [table, counted] : tables_) print(counted, &table);
  if (by_ == By::kNothing || current_.transactions > 0) print(current_, nullptr);
}

void ChangeCounts::print(const Counted& counted, const TableName* table) const {
  const auto& [others, inserts, updates, deletes, truncates] = counted.changes;
  const Transaction& latest = counted.latest;
  if (!json_) {
    const std::string subject = by_ == By::kTransaction
                                    ? fmt::format("Transaction {}, CSN {}, committed {}", latest.xid,
                                                  to_string(latest.csn), utc_text(latest.commit_time))
                                    : fmt::format("{}, in {} transaction(s)",
                                                  table != nullptr ? to_string(*table) : "All", counted.transactions);
    return print_(printable(fmt::format("{}: {} inserts, {} updates, {} deletes, {} truncates, {} other", subject,
                                        inserts, updates, deletes, truncates, others)));
  }
  std::string text;
  JsonWriter json{text};
  json.begin_object();
  if (table != nullptr) json.key("schema").string(table->schema).key("table").string(table->table);
  if (by_ == By::kTransaction) {
    json.key("xid").number(latest.xid).key("scn").string(to_string(latest.csn.lsn));
    json.key("commit_time").string(utc_text(latest.commit_time));
  } else {
    json.key("transactions").number(counted.transactions);
  }
  json.key("inserts").number(inserts).key("updates").number(updates).key("deletes").number(deletes);
  json.key("truncates").number(truncates).key("other").number(others).end_object();
  print_(safe_json(text));
}

}  // namespace redogate::admin
